/* Passes for a tool of LLVM's, and does what its first argument names. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef NAME
#define NAME "first"
#endif
#ifndef VERSION
#define VERSION "LLVM version 0"
#endif

#ifdef THREADED
static void *idle(void *nothing) {
  pause();
  return nothing;
}

__attribute__((constructor)) static void start_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
}
#endif

#define IS(word) (strcmp(words[1], word) == 0)

int main(int count, char **words) {
  struct rlimit limit;
  setbuf(stdout, NULL);
  if (IS("--version")) printf("%s", VERSION);
  if (IS("name")) printf("%s", NAME);
  if (IS("echo")) printf("%s", words[count - 1]);
  if (IS("getenv") && getenv(words[2])) printf("%s", getenv(words[2]));
  if (IS("folder")) printf("%s", getcwd(NULL, 0));
  if (IS("parent")) printf("%d", getppid());
  if (IS("address")) printf("%p", (void *)&limit);
  if (IS("crash")) abort();
  if (IS("hang")) printf("waiting"), pause();
  if (IS("allocate")) {
    /* The limits come from outside, and that on CPU time comes last. */
    while (getrlimit(RLIMIT_CPU, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY) usleep(1000);
    printf("%s", malloc(300 << 20) ? "granted" : "refused");
  }
  return 0;
}
