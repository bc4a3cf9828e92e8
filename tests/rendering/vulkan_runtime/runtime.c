// No packaged MLIR has libmlir_vulkan_runtime. This has its interface, and lets $DISPATCH run the shader.
// A file holds the workgroup counts, then the size and the bytes of the binary and of each buffer.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const void *binary;
static int64_t binarySize;

void *mgpuModuleLoad(const void *data, int64_t size) {
  binary = data;
  binarySize = size;
  return NULL;
}
void *mgpuModuleGetFunction(void *module, const char *name) { return NULL; }
void *mgpuStreamCreate(void) { return NULL; }
void mgpuModuleUnload(void *module) {}
void mgpuStreamSynchronize(void *stream) {}
void mgpuStreamDestroy(void *stream) {}

void mgpuLaunchKernel(void *kernel, int64_t x, int64_t y, int64_t z, int64_t blockX, int64_t blockY,
                      int64_t blockZ, int32_t shared, void *stream, void **arguments, void **extra,
                      int64_t count) {
  FILE *file = fopen("launch.bin", "wb");
  fwrite((int64_t[]){x, y, z, binarySize}, 8, 4, file);
  fwrite(binary, 1, binarySize, file);
  for (int i = 0; i < count; i += 2) {
    fwrite(arguments[i + 1], 8, 1, file);
    fwrite(*(void **)arguments[i], 1, *(int64_t *)arguments[i + 1], file);
  }
  fclose(file);
  file = popen(getenv("DISPATCH"), "r");
  for (int i = 0; i < count; i += 2)
    if (!fread(*(void **)arguments[i], *(int64_t *)arguments[i + 1], 1, file))
      abort();
  pclose(file);
}
