// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<23xi32>, %1: memref<4xvector<2xi32>>, %2: memref<18xi32>, %3: memref<6xi16>, %4: memref<4xf32>, %5: memref<8xf32>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %6 = arith.constant 0 : index
      %7 = memref.load %0[%6] : memref<23xi32>
      %8 = arith.index_cast %7 : i32 to index
      %9 = vector.broadcast %8 : index to vector<2xindex>
      %10 = arith.constant 1 : index
      %11 = memref.load %0[%10] : memref<23xi32>
      %12 = arith.index_cast %11 : i32 to index
      %13 = vector.insert %12, %9 [1] : index into vector<2xindex>
      %14 = arith.index_castui %13 : vector<2xindex> to vector<2xi32>
      %15 = arith.constant 2 : index
      %16 = memref.load %0[%15] : memref<23xi32>
      %17 = arith.index_cast %16 : i32 to index
      %18 = arith.constant 3 : index
      %19 = memref.load %0[%18] : memref<23xi32>
      %20 = arith.index_cast %19 : i32 to index
      %21 = arith.constant 4 : index
      %22 = memref.load %0[%21] : memref<23xi32>
      %23 = arith.index_cast %22 : i32 to index
      scf.for %24 = %17 to %20 step %23 {
        %25 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %26 = arith.extui %25 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %27 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %28 = arith.subi %13, %27 : vector<2xindex>
      memref.store %14, %1[%6] : memref<4xvector<2xi32>>
      %29 = vector.extract %28[0] : index from vector<2xindex>
      %30 = arith.index_cast %29 : index to i32
      memref.store %30, %2[%6] : memref<18xi32>
      %31 = vector.extract %28[1] : index from vector<2xindex>
      %32 = arith.index_cast %31 : index to i32
      memref.store %32, %2[%10] : memref<18xi32>
      %33 = memref.load %3[%6] : memref<6xi16>
      %34 = arith.sitofp %33 : i16 to f16
      %35 = memref.load %4[%6] : memref<4xf32>
      %36 = arith.truncf %35 : f32 to f16
      %37 = vector.broadcast %36 : f16 to vector<2xf16>
      %38 = memref.load %4[%10] : memref<4xf32>
      %39 = arith.truncf %38 : f32 to f16
      %40 = vector.insert %39, %37 [1] : f16 into vector<2xf16>
      %41 = vector.fma %40, %40, %40 : vector<2xf16>
      %42 = arith.constant dense<-1927292489> : vector<1xi32>
      %43 = vector.interleave %42, %42 : vector<1xi32> -> vector<2xi32>
      %44 = arith.extf %34 : f16 to f32
      memref.store %44, %5[%6] : memref<8xf32>
      %45 = vector.extract %41[0] : f16 from vector<2xf16>
      %46 = arith.extf %45 : f16 to f32
      memref.store %46, %5[%10] : memref<8xf32>
      %47 = vector.extract %41[1] : f16 from vector<2xf16>
      %48 = arith.extf %47 : f16 to f32
      memref.store %48, %5[%15] : memref<8xf32>
      memref.store %43, %1[%10] : memref<4xvector<2xi32>>
      %49 = arith.constant 5 : index
      %50 = memref.load %0[%49] : memref<23xi32>
      %51 = arith.index_cast %50 : i32 to index
      %52 = arith.constant 3 : index
      %53 = arith.maxui %51, %52 : index
      %54 = arith.constant 1 : index
      %55 = arith.xori %53, %54 : index
      %56 = arith.constant 6 : index
      %57 = memref.load %0[%56] : memref<23xi32>
      %58 = arith.index_cast %57 : i32 to index
      %59 = arith.maxui %55, %58 : index
      %60 = arith.constant 7 : index
      %61 = memref.load %0[%60] : memref<23xi32>
      %62 = arith.index_cast %61 : i32 to index
      %63 = vector.broadcast %62 : index to vector<1xindex>
      %64 = vector.interleave %63, %63 : vector<1xindex> -> vector<2xindex>
      %65 = arith.remui %59, %59 : index
      %66 = arith.constant dense<0> : vector<1xindex>
      %67 = vector.shuffle %66, %66 [0] : vector<1xindex>, vector<1xindex>
      %68 = vector.extract %64[0] : index from vector<2xindex>
      %69 = arith.index_cast %68 : index to i32
      memref.store %69, %2[%15] : memref<18xi32>
      %70 = vector.extract %64[1] : index from vector<2xindex>
      %71 = arith.index_cast %70 : index to i32
      memref.store %71, %2[%18] : memref<18xi32>
      %72 = arith.index_cast %65 : index to i32
      memref.store %72, %2[%21] : memref<18xi32>
      %73 = vector.extract %67[0] : index from vector<1xindex>
      %74 = arith.index_cast %73 : index to i32
      memref.store %74, %2[%49] : memref<18xi32>
      %75 = arith.constant 8 : index
      %76 = memref.load %0[%75] : memref<23xi32>
      %77 = arith.andi %76, %76 : i32
      %78 = arith.constant 9 : index
      %79 = memref.load %0[%78] : memref<23xi32>
      %80 = vector.broadcast %79 : i32 to vector<1xi32>
      %81 = arith.sitofp %80 : vector<1xi32> to vector<1xf16>
      %82 = memref.load %4[%15] : memref<4xf32>
      %83 = arith.truncf %82 : f32 to f16
      %84 = vector.broadcast %83 : f16 to vector<1xf16>
      %85 = vector.shuffle %81, %84 [1] : vector<1xf16>, vector<1xf16>
      %86 = memref.load %3[%10] : memref<6xi16>
      %87 = vector.broadcast %86 : i16 to vector<2xi16>
      %88 = memref.load %3[%15] : memref<6xi16>
      %89 = vector.insert %88, %87 [1] : i16 into vector<2xi16>
      %90 = arith.extsi %89 : vector<2xi16> to vector<2xi32>
      memref.store %77, %2[%56] : memref<18xi32>
      %91 = vector.extract %85[0] : f16 from vector<1xf16>
      %92 = arith.extf %91 : f16 to f32
      memref.store %92, %5[%18] : memref<8xf32>
      memref.store %90, %1[%15] : memref<4xvector<2xi32>>
      %93 = arith.constant 10 : index
      %94 = memref.load %0[%93] : memref<23xi32>
      %95 = arith.sitofp %94 : i32 to f32
      %96 = arith.divf %95, %95 : f32
      %97 = arith.constant 2147483647 : i32
      %98 = arith.constant 11 : index
      %99 = memref.load %0[%98] : memref<23xi32>
      %100 = arith.minui %99, %94 : i32
      %101 = arith.constant 12 : index
      %102 = memref.load %0[%101] : memref<23xi32>
      %103 = arith.constant 13 : index
      %104 = memref.load %0[%103] : memref<23xi32>
      %105 = arith.shrui %102, %104 : i32
      memref.store %96, %5[%21] : memref<8xf32>
      memref.store %97, %2[%60] : memref<18xi32>
      memref.store %100, %2[%75] : memref<18xi32>
      memref.store %105, %2[%78] : memref<18xi32>
      %106 = arith.constant 14 : index
      %107 = memref.load %0[%106] : memref<23xi32>
      %108 = arith.andi %107, %107 : i32
      %109 = arith.constant 15 : index
      %110 = memref.load %0[%109] : memref<23xi32>
      %111 = vector.broadcast %110 : i32 to vector<1xi32>
      %112 = arith.sitofp %111 : vector<1xi32> to vector<1xf16>
      %113 = memref.load %4[%18] : memref<4xf32>
      %114 = arith.truncf %113 : f32 to f16
      %115 = vector.broadcast %114 : f16 to vector<1xf16>
      %116 = vector.shuffle %112, %115 [1] : vector<1xf16>, vector<1xf16>
      %117 = memref.load %3[%18] : memref<6xi16>
      %118 = vector.broadcast %117 : i16 to vector<2xi16>
      %119 = memref.load %3[%21] : memref<6xi16>
      %120 = vector.insert %119, %118 [1] : i16 into vector<2xi16>
      %121 = arith.extsi %120 : vector<2xi16> to vector<2xi32>
      memref.store %108, %2[%93] : memref<18xi32>
      %122 = vector.extract %116[0] : f16 from vector<1xf16>
      %123 = arith.extf %122 : f16 to f32
      memref.store %123, %5[%49] : memref<8xf32>
      memref.store %121, %1[%18] : memref<4xvector<2xi32>>
      %124 = memref.load %3[%49] : memref<6xi16>
      %125 = arith.uitofp %124 : i16 to f32
      memref.store %125, %5[%56] : memref<8xf32>
      %126 = arith.constant 16 : index
      %127 = memref.load %0[%126] : memref<23xi32>
      %128 = arith.sitofp %127 : i32 to f32
      %129 = arith.divf %128, %128 : f32
      %130 = arith.constant 2147483647 : i32
      %131 = arith.constant 17 : index
      %132 = memref.load %0[%131] : memref<23xi32>
      %133 = arith.minui %132, %127 : i32
      %134 = arith.constant 18 : index
      %135 = memref.load %0[%134] : memref<23xi32>
      %136 = arith.constant 19 : index
      %137 = memref.load %0[%136] : memref<23xi32>
      %138 = arith.shrui %135, %137 : i32
      memref.store %129, %5[%60] : memref<8xf32>
      memref.store %130, %2[%98] : memref<18xi32>
      memref.store %133, %2[%101] : memref<18xi32>
      memref.store %138, %2[%103] : memref<18xi32>
      %139 = arith.constant 20 : index
      %140 = memref.load %0[%139] : memref<23xi32>
      %141 = arith.index_cast %140 : i32 to index
      %142 = arith.constant 3 : index
      %143 = arith.maxui %141, %142 : index
      %144 = arith.constant 1 : index
      %145 = arith.xori %143, %144 : index
      %146 = arith.constant 21 : index
      %147 = memref.load %0[%146] : memref<23xi32>
      %148 = arith.index_cast %147 : i32 to index
      %149 = arith.maxui %145, %148 : index
      %150 = arith.constant 22 : index
      %151 = memref.load %0[%150] : memref<23xi32>
      %152 = arith.index_cast %151 : i32 to index
      %153 = vector.broadcast %152 : index to vector<1xindex>
      %154 = vector.interleave %153, %153 : vector<1xindex> -> vector<2xindex>
      %155 = arith.remui %149, %149 : index
      %156 = arith.constant dense<0> : vector<1xindex>
      %157 = vector.shuffle %156, %156 [0] : vector<1xindex>, vector<1xindex>
      %158 = vector.extract %154[0] : index from vector<2xindex>
      %159 = arith.index_cast %158 : index to i32
      memref.store %159, %2[%106] : memref<18xi32>
      %160 = vector.extract %154[1] : index from vector<2xindex>
      %161 = arith.index_cast %160 : index to i32
      memref.store %161, %2[%109] : memref<18xi32>
      %162 = arith.index_cast %155 : index to i32
      memref.store %162, %2[%126] : memref<18xi32>
      %163 = vector.extract %157[0] : index from vector<1xindex>
      %164 = arith.index_cast %163 : index to i32
      memref.store %164, %2[%131] : memref<18xi32>
      gpu.return
    }
  }
}
