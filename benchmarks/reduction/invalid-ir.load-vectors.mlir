// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<3xvector<4xf32>>, %1: memref<7xi32>, %2: memref<21xi32>, %3: memref<4xvector<4xf32>>, %4: memref<11xf32>, %5: memref<7xvector<2xi32>>, %6: memref<2xi16>, %7: memref<3xf32>, %8: memref<1xvector<4xi32>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %9 = vector.step : vector<4xindex>
      %10 = arith.constant 0 : index
      %11 = memref.load %1[%10] : memref<7xi32>
      %12 = arith.index_cast %11 : i32 to index
      %13 = arith.minui %12, %12 : index
      %14 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %15 = vector.broadcast %14 : vector<1xf32> to vector<4xf32>
      %16 = vector.extract %9[0] : index from vector<4xindex>
      %17 = arith.index_cast %16 : index to i32
      memref.store %17, %2[%10] : memref<21xi32>
      %18 = vector.extract %9[1] : index from vector<4xindex>
      %19 = arith.index_cast %18 : index to i32
      %20 = arith.constant 1 : index
      memref.store %19, %2[%20] : memref<21xi32>
      %21 = vector.extract %9[2] : index from vector<4xindex>
      %22 = arith.index_cast %21 : index to i32
      %23 = arith.constant 2 : index
      memref.store %22, %2[%23] : memref<21xi32>
      %24 = vector.extract %9[3] : index from vector<4xindex>
      %25 = arith.index_cast %24 : index to i32
      %26 = arith.constant 3 : index
      memref.store %25, %2[%26] : memref<21xi32>
      %27 = arith.index_cast %13 : index to i32
      %28 = arith.constant 4 : index
      memref.store %27, %2[%28] : memref<21xi32>
      memref.store %15, %3[%10] : memref<4xvector<4xf32>>
      %29 = memref.load %1[%20] : memref<7xi32>
      %30 = vector.broadcast %29 : i32 to vector<1xi32>
      %31 = arith.sitofp %30 : vector<1xi32> to vector<1xf32>
      %32 = arith.maximumf %31, %31 : vector<1xf32>
      %33 = memref.load %1[%23] : memref<7xi32>
      %34 = vector.broadcast %33 : i32 to vector<1xi32>
      %35 = vector.interleave %30, %34 : vector<1xi32> -> vector<2xi32>
      %36 = vector.shape_cast %34 : vector<1xi32> to vector<1xi32>
      %37 = arith.constant dense<3> : vector<1xi32>
      %38 = memref.load %1[%26] : memref<7xi32>
      %39 = vector.broadcast %38 : i32 to vector<1xi32>
      %40 = arith.ori %37, %39 : vector<1xi32>
      %41 = memref.load %1[%28] : memref<7xi32>
      %42 = vector.broadcast %41 : i32 to vector<1xi32>
      %43 = vector.insert_strided_slice %42, %42 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
      %44 = vector.extract %32[0] : f32 from vector<1xf32>
      memref.store %44, %4[%10] : memref<11xf32>
      memref.store %35, %5[%10] : memref<7xvector<2xi32>>
      %45 = vector.extract %36[0] : i32 from vector<1xi32>
      %46 = arith.constant 5 : index
      memref.store %45, %2[%46] : memref<21xi32>
      %47 = vector.extract %40[0] : i32 from vector<1xi32>
      %48 = arith.constant 6 : index
      memref.store %47, %2[%48] : memref<21xi32>
      %49 = vector.extract %43[0] : i32 from vector<1xi32>
      %50 = arith.constant 7 : index
      memref.store %49, %2[%50] : memref<21xi32>
      %51 = memref.load %6[%10] : memref<2xi16>
      %52 = arith.sitofp %51 : i16 to f16
      %53 = memref.load %7[%10] : memref<3xf32>
      %54 = arith.truncf %53 : f32 to f16
      %55 = vector.broadcast %54 : f16 to vector<2xf16>
      %56 = memref.load %7[%20] : memref<3xf32>
      %57 = arith.truncf %56 : f32 to f16
      %58 = vector.insert %57, %55 [1] : f16 into vector<2xf16>
      %59 = vector.fma %58, %58, %58 : vector<2xf16>
      %60 = arith.constant dense<-1927292489> : vector<1xi32>
      %61 = vector.interleave %60, %60 : vector<1xi32> -> vector<2xi32>
      %62 = arith.extf %52 : f16 to f32
      memref.store %62, %4[%20] : memref<11xf32>
      %63 = vector.extract %59[0] : f16 from vector<2xf16>
      %64 = arith.extf %63 : f16 to f32
      memref.store %64, %4[%23] : memref<11xf32>
      %65 = vector.extract %59[1] : f16 from vector<2xf16>
      %66 = arith.extf %65 : f16 to f32
      memref.store %66, %4[%26] : memref<11xf32>
      memref.store %61, %5[%20] : memref<7xvector<2xi32>>
      %67 = vector.load %0[%13] : memref<3xvector<4xf32>>, vector<4xf32>
      memref.store %67, %3[%20] : memref<4xvector<4xf32>>
      %68 = arith.xori %13, %13 : index
      %69 = memref.load %1[%46] : memref<7xi32>
      %70 = arith.sitofp %69 : i32 to f32
      %71 = memref.load %7[%23] : memref<3xf32>
      %72 = arith.maximumf %70, %71 : f32
      %73 = memref.load %8[%10] : memref<1xvector<4xi32>>
      %74 = arith.sitofp %73 : vector<4xi32> to vector<4xf32>
      %75 = vector.shuffle %74, %67 [2, 3, 6, 2] : vector<4xf32>, vector<4xf32>
      %76 = arith.extf %52 : f16 to f32
      %77 = vector.step : vector<4xindex>
      %78 = arith.index_cast %68 : index to i32
      %79 = arith.constant 8 : index
      memref.store %78, %2[%79] : memref<21xi32>
      memref.store %70, %4[%28] : memref<11xf32>
      memref.store %72, %4[%46] : memref<11xf32>
      memref.store %75, %3[%23] : memref<4xvector<4xf32>>
      memref.store %76, %4[%48] : memref<11xf32>
      %80 = vector.extract %77[0] : index from vector<4xindex>
      %81 = arith.index_cast %80 : index to i32
      %82 = arith.constant 9 : index
      memref.store %81, %2[%82] : memref<21xi32>
      %83 = vector.extract %77[1] : index from vector<4xindex>
      %84 = arith.index_cast %83 : index to i32
      %85 = arith.constant 10 : index
      memref.store %84, %2[%85] : memref<21xi32>
      %86 = vector.extract %77[2] : index from vector<4xindex>
      %87 = arith.index_cast %86 : index to i32
      %88 = arith.constant 11 : index
      memref.store %87, %2[%88] : memref<21xi32>
      %89 = vector.extract %77[3] : index from vector<4xindex>
      %90 = arith.index_cast %89 : index to i32
      %91 = arith.constant 12 : index
      memref.store %90, %2[%91] : memref<21xi32>
      %92 = vector.step : vector<4xindex>
      %93 = arith.minui %68, %68 : index
      %94 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %95 = vector.broadcast %94 : vector<1xf32> to vector<4xf32>
      %96 = vector.extract %92[0] : index from vector<4xindex>
      %97 = arith.index_cast %96 : index to i32
      %98 = arith.constant 13 : index
      memref.store %97, %2[%98] : memref<21xi32>
      %99 = vector.extract %92[1] : index from vector<4xindex>
      %100 = arith.index_cast %99 : index to i32
      %101 = arith.constant 14 : index
      memref.store %100, %2[%101] : memref<21xi32>
      %102 = vector.extract %92[2] : index from vector<4xindex>
      %103 = arith.index_cast %102 : index to i32
      %104 = arith.constant 15 : index
      memref.store %103, %2[%104] : memref<21xi32>
      %105 = vector.extract %92[3] : index from vector<4xindex>
      %106 = arith.index_cast %105 : index to i32
      %107 = arith.constant 16 : index
      memref.store %106, %2[%107] : memref<21xi32>
      %108 = arith.index_cast %93 : index to i32
      %109 = arith.constant 17 : index
      memref.store %108, %2[%109] : memref<21xi32>
      memref.store %95, %3[%26] : memref<4xvector<4xf32>>
      %110 = arith.sitofp %36 : vector<1xi32> to vector<1xf32>
      %111 = arith.maximumf %110, %110 : vector<1xf32>
      %112 = vector.interleave %36, %36 : vector<1xi32> -> vector<2xi32>
      %113 = vector.shape_cast %36 : vector<1xi32> to vector<1xi32>
      %114 = arith.constant dense<3> : vector<1xi32>
      %115 = arith.ori %114, %36 : vector<1xi32>
      %116 = vector.insert_strided_slice %40, %40 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
      %117 = vector.extract %111[0] : f32 from vector<1xf32>
      memref.store %117, %4[%50] : memref<11xf32>
      memref.store %112, %5[%23] : memref<7xvector<2xi32>>
      %118 = vector.extract %113[0] : i32 from vector<1xi32>
      %119 = arith.constant 18 : index
      memref.store %118, %2[%119] : memref<21xi32>
      %120 = vector.extract %115[0] : i32 from vector<1xi32>
      %121 = arith.constant 19 : index
      memref.store %120, %2[%121] : memref<21xi32>
      %122 = vector.extract %116[0] : i32 from vector<1xi32>
      %123 = arith.constant 20 : index
      memref.store %122, %2[%123] : memref<21xi32>
      %124 = arith.constant dense<3> : vector<2xi32>
      %125 = arith.cmpi slt, %35, %35 : vector<2xi32>
      %126 = arith.extui %125 : vector<2xi1> to vector<2xi32>
      %127 = memref.load %1[%48] : memref<7xi32>
      %128 = arith.cmpi ugt, %127, %127 : i32
      %129 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %130 = arith.constant dense<255> : vector<2xi32>
      %131 = arith.select %128, %129, %130 : vector<2xi32>
      memref.store %124, %5[%26] : memref<7xvector<2xi32>>
      memref.store %126, %5[%28] : memref<7xvector<2xi32>>
      memref.store %131, %5[%46] : memref<7xvector<2xi32>>
      %132 = memref.load %6[%20] : memref<2xi16>
      %133 = arith.sitofp %132 : i16 to f16
      %134 = vector.fma %59, %59, %59 : vector<2xf16>
      %135 = arith.constant dense<-1927292489> : vector<1xi32>
      %136 = vector.interleave %135, %135 : vector<1xi32> -> vector<2xi32>
      %137 = arith.extf %133 : f16 to f32
      memref.store %137, %4[%79] : memref<11xf32>
      %138 = vector.extract %134[0] : f16 from vector<2xf16>
      %139 = arith.extf %138 : f16 to f32
      memref.store %139, %4[%82] : memref<11xf32>
      %140 = vector.extract %134[1] : f16 from vector<2xf16>
      %141 = arith.extf %140 : f16 to f32
      memref.store %141, %4[%85] : memref<11xf32>
      memref.store %136, %5[%48] : memref<7xvector<2xi32>>
      gpu.return
    }
  }
}
