// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<8xf32>, %1: memref<1xvector<2xi32>>, %2: memref<19xi32>, %3: memref<10xvector<2xi32>>, %4: memref<1xi16>, %5: memref<3xf32>, %6: memref<5xf32>, %7: memref<19xi32>, %8: memref<1xvector<4xf32>>, %9: memref<2xvector<2xf32>>, %10: memref<1xvector<2xf32>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %11 = arith.constant dense<3> : vector<2xi32>
      %12 = arith.constant 0 : index
      %13 = memref.load %1[%12] : memref<1xvector<2xi32>>
      %14 = arith.cmpi slt, %13, %13 : vector<2xi32>
      %15 = arith.extui %14 : vector<2xi1> to vector<2xi32>
      %16 = memref.load %2[%12] : memref<19xi32>
      %17 = arith.cmpi ugt, %16, %16 : i32
      %18 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %19 = arith.constant dense<255> : vector<2xi32>
      %20 = arith.select %17, %18, %19 : vector<2xi32>
      memref.store %11, %3[%12] : memref<10xvector<2xi32>>
      %21 = arith.constant 1 : index
      memref.store %15, %3[%21] : memref<10xvector<2xi32>>
      %22 = arith.constant 2 : index
      memref.store %20, %3[%22] : memref<10xvector<2xi32>>
      %23 = memref.load %4[%12] : memref<1xi16>
      %24 = arith.sitofp %23 : i16 to f16
      %25 = memref.load %5[%12] : memref<3xf32>
      %26 = arith.truncf %25 : f32 to f16
      %27 = vector.broadcast %26 : f16 to vector<2xf16>
      %28 = memref.load %5[%21] : memref<3xf32>
      %29 = arith.truncf %28 : f32 to f16
      %30 = vector.insert %29, %27 [1] : f16 into vector<2xf16>
      %31 = vector.fma %30, %30, %30 : vector<2xf16>
      %32 = arith.constant dense<-1927292489> : vector<1xi32>
      %33 = vector.interleave %32, %32 : vector<1xi32> -> vector<2xi32>
      %34 = arith.extf %24 : f16 to f32
      memref.store %34, %6[%12] : memref<5xf32>
      %35 = vector.extract %31[0] : f16 from vector<2xf16>
      %36 = arith.extf %35 : f16 to f32
      memref.store %36, %6[%21] : memref<5xf32>
      %37 = vector.extract %31[1] : f16 from vector<2xf16>
      %38 = arith.extf %37 : f16 to f32
      memref.store %38, %6[%22] : memref<5xf32>
      %39 = arith.constant 3 : index
      memref.store %33, %3[%39] : memref<10xvector<2xi32>>
      %40 = arith.constant dense<3> : vector<2xi32>
      %41 = arith.cmpi slt, %20, %20 : vector<2xi32>
      %42 = arith.extui %41 : vector<2xi1> to vector<2xi32>
      %43 = memref.load %2[%21] : memref<19xi32>
      %44 = arith.cmpi ugt, %43, %43 : i32
      %45 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %46 = arith.constant dense<255> : vector<2xi32>
      %47 = arith.select %44, %45, %46 : vector<2xi32>
      %48 = arith.constant 4 : index
      memref.store %40, %3[%48] : memref<10xvector<2xi32>>
      %49 = arith.constant 5 : index
      memref.store %42, %3[%49] : memref<10xvector<2xi32>>
      %50 = arith.constant 6 : index
      memref.store %47, %3[%50] : memref<10xvector<2xi32>>
      %51 = memref.load %2[%22] : memref<19xi32>
      %52 = arith.index_cast %51 : i32 to index
      %53 = vector.broadcast %52 : index to vector<2xindex>
      %54 = memref.load %2[%39] : memref<19xi32>
      %55 = arith.index_cast %54 : i32 to index
      %56 = vector.insert %55, %53 [1] : index into vector<2xindex>
      %57 = arith.index_castui %56 : vector<2xindex> to vector<2xi32>
      %58 = memref.load %2[%48] : memref<19xi32>
      %59 = arith.index_cast %58 : i32 to index
      %60 = memref.load %2[%49] : memref<19xi32>
      %61 = arith.index_cast %60 : i32 to index
      %62 = memref.load %2[%50] : memref<19xi32>
      %63 = arith.index_cast %62 : i32 to index
      scf.for %64 = %59 to %61 step %63 {
        %65 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %66 = arith.extui %65 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %67 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %68 = arith.subi %56, %67 : vector<2xindex>
      %69 = arith.constant 7 : index
      memref.store %57, %3[%69] : memref<10xvector<2xi32>>
      %70 = vector.extract %68[0] : index from vector<2xindex>
      %71 = arith.index_cast %70 : index to i32
      memref.store %71, %7[%12] : memref<19xi32>
      %72 = vector.extract %68[1] : index from vector<2xindex>
      %73 = arith.index_cast %72 : index to i32
      memref.store %73, %7[%21] : memref<19xi32>
      %74 = memref.load %2[%69] : memref<19xi32>
      %75 = arith.index_cast %74 : i32 to index
      %76 = vector.load %0[%75] : memref<8xf32>, vector<4xf32>
      memref.store %76, %8[%12] : memref<1xvector<4xf32>>
      %77 = arith.index_castui %68 : vector<2xindex> to vector<2xi32>
      %78 = arith.constant 8 : index
      %79 = memref.load %2[%78] : memref<19xi32>
      %80 = arith.index_cast %79 : i32 to index
      %81 = arith.constant 9 : index
      %82 = memref.load %2[%81] : memref<19xi32>
      %83 = arith.index_cast %82 : i32 to index
      %84 = arith.constant 10 : index
      %85 = memref.load %2[%84] : memref<19xi32>
      %86 = arith.index_cast %85 : i32 to index
      scf.for %87 = %80 to %83 step %86 {
        %88 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %89 = arith.extui %88 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %90 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %91 = arith.subi %68, %90 : vector<2xindex>
      memref.store %77, %3[%78] : memref<10xvector<2xi32>>
      %92 = vector.extract %91[0] : index from vector<2xindex>
      %93 = arith.index_cast %92 : index to i32
      memref.store %93, %7[%22] : memref<19xi32>
      %94 = vector.extract %91[1] : index from vector<2xindex>
      %95 = arith.index_cast %94 : index to i32
      memref.store %95, %7[%39] : memref<19xi32>
      %96 = arith.constant 11 : index
      %97 = memref.load %2[%96] : memref<19xi32>
      %98 = arith.index_cast %97 : i32 to index
      %99 = arith.constant 3 : index
      %100 = arith.maxui %98, %99 : index
      %101 = arith.constant 1 : index
      %102 = arith.xori %100, %101 : index
      %103 = arith.constant 12 : index
      %104 = memref.load %2[%103] : memref<19xi32>
      %105 = arith.index_cast %104 : i32 to index
      %106 = arith.maxui %102, %105 : index
      %107 = arith.constant 13 : index
      %108 = memref.load %2[%107] : memref<19xi32>
      %109 = arith.index_cast %108 : i32 to index
      %110 = vector.broadcast %109 : index to vector<1xindex>
      %111 = vector.interleave %110, %110 : vector<1xindex> -> vector<2xindex>
      %112 = arith.remui %106, %106 : index
      %113 = arith.constant dense<0> : vector<1xindex>
      %114 = vector.shuffle %113, %113 [0] : vector<1xindex>, vector<1xindex>
      %115 = vector.extract %111[0] : index from vector<2xindex>
      %116 = arith.index_cast %115 : index to i32
      memref.store %116, %7[%48] : memref<19xi32>
      %117 = vector.extract %111[1] : index from vector<2xindex>
      %118 = arith.index_cast %117 : index to i32
      memref.store %118, %7[%49] : memref<19xi32>
      %119 = arith.index_cast %112 : index to i32
      memref.store %119, %7[%50] : memref<19xi32>
      %120 = vector.extract %114[0] : index from vector<1xindex>
      %121 = arith.index_cast %120 : index to i32
      memref.store %121, %7[%69] : memref<19xi32>
      %122 = arith.constant 1 : i32
      %123 = arith.constant 14 : index
      %124 = memref.load %2[%123] : memref<19xi32>
      %125, %126 = arith.mulsi_extended %122, %124 : i32
      %127 = memref.load %9[%12] : memref<2xvector<2xf32>>
      %128 = memref.load %9[%21] : memref<2xvector<2xf32>>
      %129 = vector.fma %127, %128, %128 : vector<2xf32>
      memref.store %125, %7[%78] : memref<19xi32>
      memref.store %126, %7[%81] : memref<19xi32>
      memref.store %129, %10[%12] : memref<1xvector<2xf32>>
      %130 = arith.constant 15 : index
      %131 = memref.load %2[%130] : memref<19xi32>
      %132 = vector.broadcast %131 : i32 to vector<1xi32>
      %133 = arith.sitofp %132 : vector<1xi32> to vector<1xf32>
      %134 = arith.maximumf %133, %133 : vector<1xf32>
      %135 = arith.constant 16 : index
      %136 = memref.load %2[%135] : memref<19xi32>
      %137 = vector.broadcast %136 : i32 to vector<1xi32>
      %138 = vector.interleave %132, %137 : vector<1xi32> -> vector<2xi32>
      %139 = vector.shape_cast %137 : vector<1xi32> to vector<1xi32>
      %140 = arith.constant dense<3> : vector<1xi32>
      %141 = arith.constant 17 : index
      %142 = memref.load %2[%141] : memref<19xi32>
      %143 = vector.broadcast %142 : i32 to vector<1xi32>
      %144 = arith.ori %140, %143 : vector<1xi32>
      %145 = arith.constant 18 : index
      %146 = memref.load %2[%145] : memref<19xi32>
      %147 = vector.broadcast %146 : i32 to vector<1xi32>
      %148 = vector.insert_strided_slice %147, %147 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
      %149 = vector.extract %134[0] : f32 from vector<1xf32>
      memref.store %149, %6[%39] : memref<5xf32>
      memref.store %138, %3[%81] : memref<10xvector<2xi32>>
      %150 = vector.extract %139[0] : i32 from vector<1xi32>
      memref.store %150, %7[%84] : memref<19xi32>
      %151 = vector.extract %144[0] : i32 from vector<1xi32>
      memref.store %151, %7[%96] : memref<19xi32>
      %152 = vector.extract %148[0] : i32 from vector<1xi32>
      memref.store %152, %7[%103] : memref<19xi32>
      %153 = arith.constant -729774497 : index
      %154 = arith.maxsi %98, %153 : index
      %155 = vector.interleave %114, %114 : vector<1xindex> -> vector<2xindex>
      %156 = memref.load %5[%22] : memref<3xf32>
      %157 = arith.truncf %156 : f32 to bf16
      %158 = arith.divsi %153, %98 : index
      %159, %160 = arith.mului_extended %158, %158 : index
      %161 = arith.index_cast %154 : index to i32
      memref.store %161, %7[%107] : memref<19xi32>
      %162 = vector.extract %155[0] : index from vector<2xindex>
      %163 = arith.index_cast %162 : index to i32
      memref.store %163, %7[%123] : memref<19xi32>
      %164 = vector.extract %155[1] : index from vector<2xindex>
      %165 = arith.index_cast %164 : index to i32
      memref.store %165, %7[%130] : memref<19xi32>
      %166 = arith.extf %157 : bf16 to f32
      memref.store %166, %6[%48] : memref<5xf32>
      %167 = arith.index_cast %158 : index to i32
      memref.store %167, %7[%135] : memref<19xi32>
      %168 = arith.index_cast %159 : index to i32
      memref.store %168, %7[%141] : memref<19xi32>
      %169 = arith.index_cast %160 : index to i32
      memref.store %169, %7[%145] : memref<19xi32>
      gpu.return
    }
  }
}
