// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<10xi32>, %1: memref<5xf32>, %2: memref<2xvector<4xi32>>, %3: memref<1xvector<4xf32>>, %4: memref<21xi32>, %5: memref<9xf32>, %6: memref<3xvector<4xf32>>, %7: memref<2xi1>, %8: memref<1xi1>, %9: memref<2xvector<2xi32>>, %10: memref<1xi16>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %11 = arith.constant 0 : index
      %12 = memref.load %0[%11] : memref<10xi32>
      %13 = arith.index_cast %12 : i32 to index
      %14 = arith.xori %13, %13 : index
      %15 = arith.constant 1 : index
      %16 = memref.load %0[%15] : memref<10xi32>
      %17 = arith.sitofp %16 : i32 to f32
      %18 = memref.load %1[%11] : memref<5xf32>
      %19 = arith.maximumf %17, %18 : f32
      %20 = memref.load %2[%11] : memref<2xvector<4xi32>>
      %21 = arith.sitofp %20 : vector<4xi32> to vector<4xf32>
      %22 = memref.load %3[%11] : memref<1xvector<4xf32>>
      %23 = vector.shuffle %21, %22 [2, 3, 6, 2] : vector<4xf32>, vector<4xf32>
      %24 = memref.load %1[%15] : memref<5xf32>
      %25 = arith.truncf %24 : f32 to f16
      %26 = arith.extf %25 : f16 to f32
      %27 = vector.step : vector<4xindex>
      %28 = arith.index_cast %14 : index to i32
      memref.store %28, %4[%11] : memref<21xi32>
      memref.store %17, %5[%11] : memref<9xf32>
      memref.store %19, %5[%15] : memref<9xf32>
      memref.store %23, %6[%11] : memref<3xvector<4xf32>>
      %29 = arith.constant 2 : index
      memref.store %26, %5[%29] : memref<9xf32>
      %30 = vector.extract %27[0] : index from vector<4xindex>
      %31 = arith.index_cast %30 : index to i32
      memref.store %31, %4[%15] : memref<21xi32>
      %32 = vector.extract %27[1] : index from vector<4xindex>
      %33 = arith.index_cast %32 : index to i32
      memref.store %33, %4[%29] : memref<21xi32>
      %34 = vector.extract %27[2] : index from vector<4xindex>
      %35 = arith.index_cast %34 : index to i32
      %36 = arith.constant 3 : index
      memref.store %35, %4[%36] : memref<21xi32>
      %37 = vector.extract %27[3] : index from vector<4xindex>
      %38 = arith.index_cast %37 : index to i32
      %39 = arith.constant 4 : index
      memref.store %38, %4[%39] : memref<21xi32>
      %40 = arith.xori %14, %14 : index
      %41 = memref.load %0[%29] : memref<10xi32>
      %42 = arith.sitofp %41 : i32 to f32
      %43 = arith.maximumf %42, %17 : f32
      %44 = memref.load %2[%15] : memref<2xvector<4xi32>>
      %45 = arith.sitofp %44 : vector<4xi32> to vector<4xf32>
      %46 = vector.shuffle %45, %23 [2, 3, 6, 2] : vector<4xf32>, vector<4xf32>
      %47 = memref.load %1[%29] : memref<5xf32>
      %48 = arith.truncf %47 : f32 to f16
      %49 = arith.extf %48 : f16 to f32
      %50 = vector.step : vector<4xindex>
      %51 = arith.index_cast %40 : index to i32
      %52 = arith.constant 5 : index
      memref.store %51, %4[%52] : memref<21xi32>
      memref.store %42, %5[%36] : memref<9xf32>
      memref.store %43, %5[%39] : memref<9xf32>
      memref.store %46, %6[%15] : memref<3xvector<4xf32>>
      memref.store %49, %5[%52] : memref<9xf32>
      %53 = vector.extract %50[0] : index from vector<4xindex>
      %54 = arith.index_cast %53 : index to i32
      %55 = arith.constant 6 : index
      memref.store %54, %4[%55] : memref<21xi32>
      %56 = vector.extract %50[1] : index from vector<4xindex>
      %57 = arith.index_cast %56 : index to i32
      %58 = arith.constant 7 : index
      memref.store %57, %4[%58] : memref<21xi32>
      %59 = vector.extract %50[2] : index from vector<4xindex>
      %60 = arith.index_cast %59 : index to i32
      %61 = arith.constant 8 : index
      memref.store %60, %4[%61] : memref<21xi32>
      %62 = vector.extract %50[3] : index from vector<4xindex>
      %63 = arith.index_cast %62 : index to i32
      %64 = arith.constant 9 : index
      memref.store %63, %4[%64] : memref<21xi32>
      %65 = memref.load %7[%11] : memref<2xi1>
      %66 = memref.load %7[%15] : memref<2xi1>
      %67 = arith.subi %65, %66 : i1
      memref.store %67, %8[%11] : memref<1xi1>
      %68 = memref.load %0[%36] : memref<10xi32>
      %69 = arith.index_cast %68 : i32 to index
      %70 = vector.broadcast %69 : index to vector<2xindex>
      %71 = memref.load %0[%39] : memref<10xi32>
      %72 = arith.index_cast %71 : i32 to index
      %73 = vector.insert %72, %70 [1] : index into vector<2xindex>
      %74 = arith.index_castui %73 : vector<2xindex> to vector<2xi32>
      %75 = memref.load %0[%52] : memref<10xi32>
      %76 = arith.index_cast %75 : i32 to index
      %77 = memref.load %0[%55] : memref<10xi32>
      %78 = arith.index_cast %77 : i32 to index
      %79 = memref.load %0[%58] : memref<10xi32>
      %80 = arith.index_cast %79 : i32 to index
      scf.for %81 = %76 to %78 step %80 {
        %82 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %83 = arith.extui %82 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %84 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %85 = arith.subi %73, %84 : vector<2xindex>
      memref.store %74, %9[%11] : memref<2xvector<2xi32>>
      %86 = vector.extract %85[0] : index from vector<2xindex>
      %87 = arith.index_cast %86 : index to i32
      %88 = arith.constant 10 : index
      memref.store %87, %4[%88] : memref<21xi32>
      %89 = vector.extract %85[1] : index from vector<2xindex>
      %90 = arith.index_cast %89 : index to i32
      %91 = arith.constant 11 : index
      memref.store %90, %4[%91] : memref<21xi32>
      %92 = memref.load %0[%61] : memref<10xi32>
      %93 = arith.index_cast %92 : i32 to index
      %94 = arith.constant 3 : index
      %95 = arith.maxui %93, %94 : index
      %96 = arith.constant 1 : index
      %97 = arith.xori %95, %96 : index
      %98 = arith.maxui %97, %40 : index
      %99 = memref.load %0[%64] : memref<10xi32>
      %100 = arith.index_cast %99 : i32 to index
      %101 = vector.broadcast %100 : index to vector<1xindex>
      %102 = vector.interleave %101, %101 : vector<1xindex> -> vector<2xindex>
      %103 = arith.remui %98, %98 : index
      %104 = arith.constant dense<0> : vector<1xindex>
      %105 = vector.shuffle %104, %104 [0] : vector<1xindex>, vector<1xindex>
      %106 = vector.extract %102[0] : index from vector<2xindex>
      %107 = arith.index_cast %106 : index to i32
      %108 = arith.constant 12 : index
      memref.store %107, %4[%108] : memref<21xi32>
      %109 = vector.extract %102[1] : index from vector<2xindex>
      %110 = arith.index_cast %109 : index to i32
      %111 = arith.constant 13 : index
      memref.store %110, %4[%111] : memref<21xi32>
      %112 = arith.index_cast %103 : index to i32
      %113 = arith.constant 14 : index
      memref.store %112, %4[%113] : memref<21xi32>
      %114 = vector.extract %105[0] : index from vector<1xindex>
      %115 = arith.index_cast %114 : index to i32
      %116 = arith.constant 15 : index
      memref.store %115, %4[%116] : memref<21xi32>
      %117 = memref.load %10[%11] : memref<1xi16>
      %118 = arith.sitofp %117 : i16 to f16
      %119 = memref.load %1[%36] : memref<5xf32>
      %120 = arith.truncf %119 : f32 to f16
      %121 = vector.broadcast %120 : f16 to vector<2xf16>
      %122 = memref.load %1[%39] : memref<5xf32>
      %123 = arith.truncf %122 : f32 to f16
      %124 = vector.insert %123, %121 [1] : f16 into vector<2xf16>
      %125 = vector.fma %124, %124, %124 : vector<2xf16>
      %126 = arith.constant dense<-1927292489> : vector<1xi32>
      %127 = vector.interleave %126, %126 : vector<1xi32> -> vector<2xi32>
      %128 = arith.extf %118 : f16 to f32
      memref.store %128, %5[%55] : memref<9xf32>
      %129 = vector.extract %125[0] : f16 from vector<2xf16>
      %130 = arith.extf %129 : f16 to f32
      memref.store %130, %5[%58] : memref<9xf32>
      %131 = vector.extract %125[1] : f16 from vector<2xf16>
      %132 = arith.extf %131 : f16 to f32
      memref.store %132, %5[%61] : memref<9xf32>
      memref.store %127, %9[%15] : memref<2xvector<2xi32>>
      %133 = vector.step : vector<4xindex>
      %134 = arith.minui %103, %103 : index
      %135 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %136 = vector.broadcast %135 : vector<1xf32> to vector<4xf32>
      %137 = vector.extract %133[0] : index from vector<4xindex>
      %138 = arith.index_cast %137 : index to i32
      %139 = arith.constant 16 : index
      memref.store %138, %4[%139] : memref<21xi32>
      %140 = vector.extract %133[1] : index from vector<4xindex>
      %141 = arith.index_cast %140 : index to i32
      %142 = arith.constant 17 : index
      memref.store %141, %4[%142] : memref<21xi32>
      %143 = vector.extract %133[2] : index from vector<4xindex>
      %144 = arith.index_cast %143 : index to i32
      %145 = arith.constant 18 : index
      memref.store %144, %4[%145] : memref<21xi32>
      %146 = vector.extract %133[3] : index from vector<4xindex>
      %147 = arith.index_cast %146 : index to i32
      %148 = arith.constant 19 : index
      memref.store %147, %4[%148] : memref<21xi32>
      %149 = arith.index_cast %134 : index to i32
      %150 = arith.constant 20 : index
      memref.store %149, %4[%150] : memref<21xi32>
      memref.store %136, %6[%29] : memref<3xvector<4xf32>>
      gpu.return
    }
  }
}
