// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<16xi4>, %1: memref<9xi32>, %2: memref<2xf32>, %3: memref<27xi32>, %4: memref<4xf32>, %5: memref<2xvector<4xf32>>, %6: memref<3xi8>, %7: memref<2xvector<2xi32>>, %8: memref<4xvector<2xi32>>, %9: memref<2xi4>, %10: memref<2xi16>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %11 = arith.constant 0 : index
      %12 = memref.load %1[%11] : memref<9xi32>
      %13 = arith.index_cast %12 : i32 to index
      %14 = arith.constant -729774497 : index
      %15 = arith.maxsi %13, %14 : index
      %16 = arith.constant 1 : index
      %17 = memref.load %1[%16] : memref<9xi32>
      %18 = arith.index_cast %17 : i32 to index
      %19 = vector.broadcast %18 : index to vector<1xindex>
      %20 = vector.interleave %19, %19 : vector<1xindex> -> vector<2xindex>
      %21 = memref.load %2[%11] : memref<2xf32>
      %22 = arith.truncf %21 : f32 to bf16
      %23 = arith.divsi %14, %13 : index
      %24, %25 = arith.mului_extended %23, %23 : index
      %26 = arith.index_cast %15 : index to i32
      memref.store %26, %3[%11] : memref<27xi32>
      %27 = vector.extract %20[0] : index from vector<2xindex>
      %28 = arith.index_cast %27 : index to i32
      memref.store %28, %3[%16] : memref<27xi32>
      %29 = vector.extract %20[1] : index from vector<2xindex>
      %30 = arith.index_cast %29 : index to i32
      %31 = arith.constant 2 : index
      memref.store %30, %3[%31] : memref<27xi32>
      %32 = arith.extf %22 : bf16 to f32
      memref.store %32, %4[%11] : memref<4xf32>
      %33 = arith.index_cast %23 : index to i32
      %34 = arith.constant 3 : index
      memref.store %33, %3[%34] : memref<27xi32>
      %35 = arith.index_cast %24 : index to i32
      %36 = arith.constant 4 : index
      memref.store %35, %3[%36] : memref<27xi32>
      %37 = arith.index_cast %25 : index to i32
      %38 = arith.constant 5 : index
      memref.store %37, %3[%38] : memref<27xi32>
      %39 = memref.load %1[%31] : memref<9xi32>
      %40 = arith.sitofp %39 : i32 to f32
      %41 = arith.divf %40, %40 : f32
      %42 = arith.constant 2147483647 : i32
      %43 = memref.load %1[%34] : memref<9xi32>
      %44 = arith.minui %43, %39 : i32
      %45 = memref.load %1[%36] : memref<9xi32>
      %46 = memref.load %1[%38] : memref<9xi32>
      %47 = arith.shrui %45, %46 : i32
      memref.store %41, %4[%16] : memref<4xf32>
      %48 = arith.constant 6 : index
      memref.store %42, %3[%48] : memref<27xi32>
      %49 = arith.constant 7 : index
      memref.store %44, %3[%49] : memref<27xi32>
      %50 = arith.constant 8 : index
      memref.store %47, %3[%50] : memref<27xi32>
      %51 = vector.step : vector<4xindex>
      %52 = arith.minui %25, %25 : index
      %53 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %54 = vector.broadcast %53 : vector<1xf32> to vector<4xf32>
      %55 = vector.extract %51[0] : index from vector<4xindex>
      %56 = arith.index_cast %55 : index to i32
      %57 = arith.constant 9 : index
      memref.store %56, %3[%57] : memref<27xi32>
      %58 = vector.extract %51[1] : index from vector<4xindex>
      %59 = arith.index_cast %58 : index to i32
      %60 = arith.constant 10 : index
      memref.store %59, %3[%60] : memref<27xi32>
      %61 = vector.extract %51[2] : index from vector<4xindex>
      %62 = arith.index_cast %61 : index to i32
      %63 = arith.constant 11 : index
      memref.store %62, %3[%63] : memref<27xi32>
      %64 = vector.extract %51[3] : index from vector<4xindex>
      %65 = arith.index_cast %64 : index to i32
      %66 = arith.constant 12 : index
      memref.store %65, %3[%66] : memref<27xi32>
      %67 = arith.index_cast %52 : index to i32
      %68 = arith.constant 13 : index
      memref.store %67, %3[%68] : memref<27xi32>
      memref.store %54, %5[%11] : memref<2xvector<4xf32>>
      %69 = arith.maxui %52, %52 : index
      %70 = memref.load %1[%48] : memref<9xi32>
      %71 = arith.index_cast %70 : i32 to index
      %72 = vector.broadcast %71 : index to vector<1xindex>
      %73 = memref.load %1[%49] : memref<9xi32>
      %74 = arith.index_cast %73 : i32 to index
      %75 = vector.broadcast %74 : index to vector<1xindex>
      %76 = arith.shrui %72, %75 : vector<1xindex>
      %77 = memref.load %6[%11] : memref<3xi8>
      %78 = memref.load %6[%16] : memref<3xi8>
      %79 = memref.load %6[%31] : memref<3xi8>
      %80 = memref.load %7[%11] : memref<2xvector<2xi32>>
      scf.for %81 = %77 to %78 step %79 : i8 {
        %82 = arith.index_cast %76 : vector<1xindex> to vector<1xi8>
        %83 = arith.maxui %82, %82 : vector<1xi8>
        %84 = arith.index_cast %80 : vector<2xi32> to vector<2xindex>
        %85 = arith.minsi %20, %84 : vector<2xindex>
        scf.yield
      }
      %86 = arith.index_cast %44 : i32 to index
      %87 = arith.maxsi %69, %86 : index
      %88 = arith.index_cast %87 : index to i32
      %89 = arith.constant 14 : index
      memref.store %88, %3[%89] : memref<27xi32>
      %90 = arith.constant dense<3> : vector<2xi32>
      %91 = memref.load %7[%16] : memref<2xvector<2xi32>>
      %92 = arith.cmpi slt, %91, %91 : vector<2xi32>
      %93 = arith.extui %92 : vector<2xi1> to vector<2xi32>
      %94 = arith.cmpi ugt, %47, %47 : i32
      %95 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %96 = arith.constant dense<255> : vector<2xi32>
      %97 = arith.select %94, %95, %96 : vector<2xi32>
      memref.store %90, %8[%11] : memref<4xvector<2xi32>>
      memref.store %93, %8[%16] : memref<4xvector<2xi32>>
      memref.store %97, %8[%31] : memref<4xvector<2xi32>>
      %98 = arith.constant -729774497 : index
      %99 = arith.maxsi %24, %98 : index
      %100 = vector.interleave %76, %76 : vector<1xindex> -> vector<2xindex>
      %101 = arith.truncf %41 : f32 to bf16
      %102 = arith.divsi %98, %24 : index
      %103, %104 = arith.mului_extended %102, %102 : index
      %105 = arith.index_cast %99 : index to i32
      %106 = arith.constant 15 : index
      memref.store %105, %3[%106] : memref<27xi32>
      %107 = vector.extract %100[0] : index from vector<2xindex>
      %108 = arith.index_cast %107 : index to i32
      %109 = arith.constant 16 : index
      memref.store %108, %3[%109] : memref<27xi32>
      %110 = vector.extract %100[1] : index from vector<2xindex>
      %111 = arith.index_cast %110 : index to i32
      %112 = arith.constant 17 : index
      memref.store %111, %3[%112] : memref<27xi32>
      %113 = arith.extf %101 : bf16 to f32
      memref.store %113, %4[%31] : memref<4xf32>
      %114 = arith.index_cast %102 : index to i32
      %115 = arith.constant 18 : index
      memref.store %114, %3[%115] : memref<27xi32>
      %116 = arith.index_cast %103 : index to i32
      %117 = arith.constant 19 : index
      memref.store %116, %3[%117] : memref<27xi32>
      %118 = arith.index_cast %104 : index to i32
      %119 = arith.constant 20 : index
      memref.store %118, %3[%119] : memref<27xi32>
      %120 = memref.load %9[%11] : memref<2xi4>
      %121 = vector.broadcast %120 : i4 to vector<2xi4>
      %122 = memref.load %9[%16] : memref<2xi4>
      %123 = vector.insert %122, %121 [1] : i4 into vector<2xi4>
      vector.store %123, %0[%87] : memref<16xi4>, vector<2xi4>
      %124 = arith.andi %47, %47 : i32
      %125 = memref.load %1[%50] : memref<9xi32>
      %126 = vector.broadcast %125 : i32 to vector<1xi32>
      %127 = arith.sitofp %126 : vector<1xi32> to vector<1xf16>
      %128 = memref.load %2[%16] : memref<2xf32>
      %129 = arith.truncf %128 : f32 to f16
      %130 = vector.broadcast %129 : f16 to vector<1xf16>
      %131 = vector.shuffle %127, %130 [1] : vector<1xf16>, vector<1xf16>
      %132 = memref.load %10[%11] : memref<2xi16>
      %133 = vector.broadcast %132 : i16 to vector<2xi16>
      %134 = memref.load %10[%16] : memref<2xi16>
      %135 = vector.insert %134, %133 [1] : i16 into vector<2xi16>
      %136 = arith.extsi %135 : vector<2xi16> to vector<2xi32>
      %137 = arith.constant 21 : index
      memref.store %124, %3[%137] : memref<27xi32>
      %138 = vector.extract %131[0] : f16 from vector<1xf16>
      %139 = arith.extf %138 : f16 to f32
      memref.store %139, %4[%34] : memref<4xf32>
      memref.store %136, %8[%34] : memref<4xvector<2xi32>>
      %140 = vector.step : vector<4xindex>
      %141 = arith.minui %87, %87 : index
      %142 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %143 = vector.broadcast %142 : vector<1xf32> to vector<4xf32>
      %144 = vector.extract %140[0] : index from vector<4xindex>
      %145 = arith.index_cast %144 : index to i32
      %146 = arith.constant 22 : index
      memref.store %145, %3[%146] : memref<27xi32>
      %147 = vector.extract %140[1] : index from vector<4xindex>
      %148 = arith.index_cast %147 : index to i32
      %149 = arith.constant 23 : index
      memref.store %148, %3[%149] : memref<27xi32>
      %150 = vector.extract %140[2] : index from vector<4xindex>
      %151 = arith.index_cast %150 : index to i32
      %152 = arith.constant 24 : index
      memref.store %151, %3[%152] : memref<27xi32>
      %153 = vector.extract %140[3] : index from vector<4xindex>
      %154 = arith.index_cast %153 : index to i32
      %155 = arith.constant 25 : index
      memref.store %154, %3[%155] : memref<27xi32>
      %156 = arith.index_cast %141 : index to i32
      %157 = arith.constant 26 : index
      memref.store %156, %3[%157] : memref<27xi32>
      memref.store %143, %5[%16] : memref<2xvector<4xf32>>
      gpu.return
    }
  }
}
