// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<13xi32>, %1: memref<26xi32>, %2: memref<2xvector<4xf32>>, %3: memref<1xf32>, %4: memref<2xi16>, %5: memref<2xf32>, %6: memref<7xvector<2xi32>>, %7: memref<2xvector<2xf32>>, %8: memref<3xvector<2xf32>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %9 = vector.step : vector<4xindex>
      %10 = arith.constant 0 : index
      %11 = memref.load %0[%10] : memref<13xi32>
      %12 = arith.index_cast %11 : i32 to index
      %13 = arith.minui %12, %12 : index
      %14 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %15 = vector.broadcast %14 : vector<1xf32> to vector<4xf32>
      %16 = vector.extract %9[0] : index from vector<4xindex>
      %17 = arith.index_cast %16 : index to i32
      memref.store %17, %1[%10] : memref<26xi32>
      %18 = vector.extract %9[1] : index from vector<4xindex>
      %19 = arith.index_cast %18 : index to i32
      %20 = arith.constant 1 : index
      memref.store %19, %1[%20] : memref<26xi32>
      %21 = vector.extract %9[2] : index from vector<4xindex>
      %22 = arith.index_cast %21 : index to i32
      %23 = arith.constant 2 : index
      memref.store %22, %1[%23] : memref<26xi32>
      %24 = vector.extract %9[3] : index from vector<4xindex>
      %25 = arith.index_cast %24 : index to i32
      %26 = arith.constant 3 : index
      memref.store %25, %1[%26] : memref<26xi32>
      %27 = arith.index_cast %13 : index to i32
      %28 = arith.constant 4 : index
      memref.store %27, %1[%28] : memref<26xi32>
      memref.store %15, %2[%10] : memref<2xvector<4xf32>>
      %29 = memref.load %0[%20] : memref<13xi32>
      %30 = arith.andi %29, %29 : i32
      %31 = memref.load %0[%23] : memref<13xi32>
      %32 = vector.broadcast %31 : i32 to vector<1xi32>
      %33 = arith.sitofp %32 : vector<1xi32> to vector<1xf16>
      %34 = memref.load %3[%10] : memref<1xf32>
      %35 = arith.truncf %34 : f32 to f16
      %36 = vector.broadcast %35 : f16 to vector<1xf16>
      %37 = vector.shuffle %33, %36 [1] : vector<1xf16>, vector<1xf16>
      %38 = memref.load %4[%10] : memref<2xi16>
      %39 = vector.broadcast %38 : i16 to vector<2xi16>
      %40 = memref.load %4[%20] : memref<2xi16>
      %41 = vector.insert %40, %39 [1] : i16 into vector<2xi16>
      %42 = arith.extsi %41 : vector<2xi16> to vector<2xi32>
      %43 = arith.constant 5 : index
      memref.store %30, %1[%43] : memref<26xi32>
      %44 = vector.extract %37[0] : f16 from vector<1xf16>
      %45 = arith.extf %44 : f16 to f32
      memref.store %45, %5[%10] : memref<2xf32>
      memref.store %42, %6[%10] : memref<7xvector<2xi32>>
      %46 = arith.constant 1 : i32
      %47, %48 = arith.mulsi_extended %46, %30 : i32
      %49 = memref.load %7[%10] : memref<2xvector<2xf32>>
      %50 = memref.load %7[%20] : memref<2xvector<2xf32>>
      %51 = vector.fma %49, %50, %50 : vector<2xf32>
      %52 = arith.constant 6 : index
      memref.store %47, %1[%52] : memref<26xi32>
      %53 = arith.constant 7 : index
      memref.store %48, %1[%53] : memref<26xi32>
      memref.store %51, %8[%10] : memref<3xvector<2xf32>>
      %54 = memref.load %0[%26] : memref<13xi32>
      %55 = arith.index_cast %54 : i32 to index
      %56 = vector.broadcast %55 : index to vector<2xindex>
      %57 = memref.load %0[%28] : memref<13xi32>
      %58 = arith.index_cast %57 : i32 to index
      %59 = vector.insert %58, %56 [1] : index into vector<2xindex>
      %60 = arith.index_castui %59 : vector<2xindex> to vector<2xi32>
      %61 = memref.load %0[%43] : memref<13xi32>
      %62 = arith.index_cast %61 : i32 to index
      %63 = memref.load %0[%52] : memref<13xi32>
      %64 = arith.index_cast %63 : i32 to index
      %65 = memref.load %0[%53] : memref<13xi32>
      %66 = arith.index_cast %65 : i32 to index
      scf.for %67 = %62 to %64 step %66 {
        %68 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %69 = arith.extui %68 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %70 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %71 = arith.subi %59, %70 : vector<2xindex>
      memref.store %60, %6[%20] : memref<7xvector<2xi32>>
      %72 = vector.extract %71[0] : index from vector<2xindex>
      %73 = arith.index_cast %72 : index to i32
      %74 = arith.constant 8 : index
      memref.store %73, %1[%74] : memref<26xi32>
      %75 = vector.extract %71[1] : index from vector<2xindex>
      %76 = arith.index_cast %75 : index to i32
      %77 = arith.constant 9 : index
      memref.store %76, %1[%77] : memref<26xi32>
      %78 = vector.step : vector<4xindex>
      %79 = arith.minui %13, %13 : index
      %80 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %81 = vector.broadcast %80 : vector<1xf32> to vector<4xf32>
      %82 = vector.extract %78[0] : index from vector<4xindex>
      %83 = arith.index_cast %82 : index to i32
      %84 = arith.constant 10 : index
      memref.store %83, %1[%84] : memref<26xi32>
      %85 = vector.extract %78[1] : index from vector<4xindex>
      %86 = arith.index_cast %85 : index to i32
      %87 = arith.constant 11 : index
      memref.store %86, %1[%87] : memref<26xi32>
      %88 = vector.extract %78[2] : index from vector<4xindex>
      %89 = arith.index_cast %88 : index to i32
      %90 = arith.constant 12 : index
      memref.store %89, %1[%90] : memref<26xi32>
      %91 = vector.extract %78[3] : index from vector<4xindex>
      %92 = arith.index_cast %91 : index to i32
      %93 = arith.constant 13 : index
      memref.store %92, %1[%93] : memref<26xi32>
      %94 = arith.index_cast %79 : index to i32
      %95 = arith.constant 14 : index
      memref.store %94, %1[%95] : memref<26xi32>
      memref.store %81, %2[%20] : memref<2xvector<4xf32>>
      %96 = arith.constant 1 : i32
      %97, %98 = arith.mulsi_extended %96, %48 : i32
      %99 = vector.fma %51, %51, %51 : vector<2xf32>
      %100 = arith.constant 15 : index
      memref.store %97, %1[%100] : memref<26xi32>
      %101 = arith.constant 16 : index
      memref.store %98, %1[%101] : memref<26xi32>
      memref.store %99, %8[%20] : memref<3xvector<2xf32>>
      %102 = memref.load %0[%74] : memref<13xi32>
      %103 = vector.broadcast %102 : i32 to vector<1xi32>
      %104 = arith.sitofp %103 : vector<1xi32> to vector<1xf32>
      %105 = arith.maximumf %104, %104 : vector<1xf32>
      %106 = memref.load %0[%77] : memref<13xi32>
      %107 = vector.broadcast %106 : i32 to vector<1xi32>
      %108 = vector.interleave %103, %107 : vector<1xi32> -> vector<2xi32>
      %109 = vector.shape_cast %107 : vector<1xi32> to vector<1xi32>
      %110 = arith.constant dense<3> : vector<1xi32>
      %111 = memref.load %0[%84] : memref<13xi32>
      %112 = vector.broadcast %111 : i32 to vector<1xi32>
      %113 = arith.ori %110, %112 : vector<1xi32>
      %114 = memref.load %0[%87] : memref<13xi32>
      %115 = vector.broadcast %114 : i32 to vector<1xi32>
      %116 = vector.insert_strided_slice %115, %115 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
      %117 = vector.extract %105[0] : f32 from vector<1xf32>
      memref.store %117, %5[%20] : memref<2xf32>
      memref.store %108, %6[%23] : memref<7xvector<2xi32>>
      %118 = vector.extract %109[0] : i32 from vector<1xi32>
      %119 = arith.constant 17 : index
      memref.store %118, %1[%119] : memref<26xi32>
      %120 = vector.extract %113[0] : i32 from vector<1xi32>
      %121 = arith.constant 18 : index
      memref.store %120, %1[%121] : memref<26xi32>
      %122 = vector.extract %116[0] : i32 from vector<1xi32>
      %123 = arith.constant 19 : index
      memref.store %122, %1[%123] : memref<26xi32>
      %124 = vector.shuffle %42, %113 [-1, 2] : vector<2xi32>, vector<1xi32>
      memref.store %124, %6[%26] : memref<7xvector<2xi32>>
      %125 = arith.constant dense<3> : vector<2xi32>
      %126 = arith.cmpi slt, %108, %108 : vector<2xi32>
      %127 = arith.extui %126 : vector<2xi1> to vector<2xi32>
      %128 = arith.cmpi ugt, %48, %48 : i32
      %129 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %130 = arith.constant dense<255> : vector<2xi32>
      %131 = arith.select %128, %129, %130 : vector<2xi32>
      memref.store %125, %6[%28] : memref<7xvector<2xi32>>
      memref.store %127, %6[%43] : memref<7xvector<2xi32>>
      memref.store %131, %6[%52] : memref<7xvector<2xi32>>
      %132 = arith.constant 1 : i32
      %133, %134 = arith.mulsi_extended %132, %98 : i32
      %135 = vector.fma %99, %51, %51 : vector<2xf32>
      %136 = arith.constant 20 : index
      memref.store %133, %1[%136] : memref<26xi32>
      %137 = arith.constant 21 : index
      memref.store %134, %1[%137] : memref<26xi32>
      memref.store %135, %8[%23] : memref<3xvector<2xf32>>
      %138 = arith.index_cast %30 : i32 to index
      %139 = arith.constant 3 : index
      %140 = arith.maxui %138, %139 : index
      %141 = arith.constant 1 : index
      %142 = arith.xori %140, %141 : index
      %143 = arith.maxui %142, %79 : index
      %144 = memref.load %0[%90] : memref<13xi32>
      %145 = arith.index_cast %144 : i32 to index
      %146 = vector.broadcast %145 : index to vector<1xindex>
      %147 = vector.interleave %146, %146 : vector<1xindex> -> vector<2xindex>
      %148 = arith.remui %143, %143 : index
      %149 = arith.constant dense<0> : vector<1xindex>
      %150 = vector.shuffle %149, %149 [0] : vector<1xindex>, vector<1xindex>
      %151 = vector.extract %147[0] : index from vector<2xindex>
      %152 = arith.index_cast %151 : index to i32
      %153 = arith.constant 22 : index
      memref.store %152, %1[%153] : memref<26xi32>
      %154 = vector.extract %147[1] : index from vector<2xindex>
      %155 = arith.index_cast %154 : index to i32
      %156 = arith.constant 23 : index
      memref.store %155, %1[%156] : memref<26xi32>
      %157 = arith.index_cast %148 : index to i32
      %158 = arith.constant 24 : index
      memref.store %157, %1[%158] : memref<26xi32>
      %159 = vector.extract %150[0] : index from vector<1xindex>
      %160 = arith.index_cast %159 : index to i32
      %161 = arith.constant 25 : index
      memref.store %160, %1[%161] : memref<26xi32>
      gpu.return
    }
  }
}
