// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<8xi8>, %1: memref<15xi32>, %2: memref<2xvector<2xf32>>, %3: memref<12xi32>, %4: memref<2xvector<2xf32>>, %5: memref<8xi16>, %6: memref<3xf32>, %7: memref<10xf32>, %8: memref<6xvector<2xi32>>, %9: memref<7xi8>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %10 = arith.constant 1 : i32
      %11 = arith.constant 0 : index
      %12 = memref.load %1[%11] : memref<15xi32>
      %13, %14 = arith.mulsi_extended %10, %12 : i32
      %15 = memref.load %2[%11] : memref<2xvector<2xf32>>
      %16 = arith.constant 1 : index
      %17 = memref.load %2[%16] : memref<2xvector<2xf32>>
      %18 = vector.fma %15, %17, %17 : vector<2xf32>
      memref.store %13, %3[%11] : memref<12xi32>
      memref.store %14, %3[%16] : memref<12xi32>
      memref.store %18, %4[%11] : memref<2xvector<2xf32>>
      %19 = memref.load %5[%11] : memref<8xi16>
      %20 = arith.sitofp %19 : i16 to f16
      %21 = memref.load %6[%11] : memref<3xf32>
      %22 = arith.truncf %21 : f32 to f16
      %23 = vector.broadcast %22 : f16 to vector<2xf16>
      %24 = memref.load %6[%16] : memref<3xf32>
      %25 = arith.truncf %24 : f32 to f16
      %26 = vector.insert %25, %23 [1] : f16 into vector<2xf16>
      %27 = vector.fma %26, %26, %26 : vector<2xf16>
      %28 = arith.constant dense<-1927292489> : vector<1xi32>
      %29 = vector.interleave %28, %28 : vector<1xi32> -> vector<2xi32>
      %30 = arith.extf %20 : f16 to f32
      memref.store %30, %7[%11] : memref<10xf32>
      %31 = vector.extract %27[0] : f16 from vector<2xf16>
      %32 = arith.extf %31 : f16 to f32
      memref.store %32, %7[%16] : memref<10xf32>
      %33 = vector.extract %27[1] : f16 from vector<2xf16>
      %34 = arith.extf %33 : f16 to f32
      %35 = arith.constant 2 : index
      memref.store %34, %7[%35] : memref<10xf32>
      memref.store %29, %8[%11] : memref<6xvector<2xi32>>
      %36 = arith.andi %13, %13 : i32
      %37 = memref.load %1[%16] : memref<15xi32>
      %38 = vector.broadcast %37 : i32 to vector<1xi32>
      %39 = arith.sitofp %38 : vector<1xi32> to vector<1xf16>
      %40 = memref.load %6[%35] : memref<3xf32>
      %41 = arith.truncf %40 : f32 to f16
      %42 = vector.broadcast %41 : f16 to vector<1xf16>
      %43 = vector.shuffle %39, %42 [1] : vector<1xf16>, vector<1xf16>
      %44 = memref.load %5[%16] : memref<8xi16>
      %45 = vector.broadcast %44 : i16 to vector<2xi16>
      %46 = memref.load %5[%35] : memref<8xi16>
      %47 = vector.insert %46, %45 [1] : i16 into vector<2xi16>
      %48 = arith.extsi %47 : vector<2xi16> to vector<2xi32>
      memref.store %36, %3[%35] : memref<12xi32>
      %49 = vector.extract %43[0] : f16 from vector<1xf16>
      %50 = arith.extf %49 : f16 to f32
      %51 = arith.constant 3 : index
      memref.store %50, %7[%51] : memref<10xf32>
      memref.store %48, %8[%16] : memref<6xvector<2xi32>>
      %52 = arith.constant 1 : i32
      %53, %54 = arith.mulsi_extended %52, %13 : i32
      %55 = vector.fma %18, %18, %18 : vector<2xf32>
      memref.store %53, %3[%51] : memref<12xi32>
      %56 = arith.constant 4 : index
      memref.store %54, %3[%56] : memref<12xi32>
      memref.store %55, %4[%16] : memref<2xvector<2xf32>>
      %57 = memref.load %9[%11] : memref<7xi8>
      %58 = memref.load %1[%35] : memref<15xi32>
      %59 = arith.index_cast %58 : i32 to index
      memref.store %57, %0[%59] : memref<8xi8>
      %60 = memref.load %1[%51] : memref<15xi32>
      %61 = arith.index_cast %60 : i32 to index
      %62 = arith.maxui %61, %61 : index
      %63 = memref.load %1[%56] : memref<15xi32>
      %64 = arith.index_cast %63 : i32 to index
      %65 = vector.broadcast %64 : index to vector<1xindex>
      %66 = arith.constant 5 : index
      %67 = memref.load %1[%66] : memref<15xi32>
      %68 = arith.index_cast %67 : i32 to index
      %69 = vector.broadcast %68 : index to vector<1xindex>
      %70 = arith.shrui %65, %69 : vector<1xindex>
      %71 = memref.load %9[%16] : memref<7xi8>
      %72 = memref.load %9[%35] : memref<7xi8>
      %73 = memref.load %9[%51] : memref<7xi8>
      %74 = arith.constant 6 : index
      %75 = memref.load %1[%74] : memref<15xi32>
      %76 = arith.index_cast %75 : i32 to index
      %77 = vector.broadcast %76 : index to vector<2xindex>
      %78 = arith.constant 7 : index
      %79 = memref.load %1[%78] : memref<15xi32>
      %80 = arith.index_cast %79 : i32 to index
      %81 = vector.insert %80, %77 [1] : index into vector<2xindex>
      scf.for %82 = %71 to %72 step %73 : i8 {
        %83 = arith.index_cast %70 : vector<1xindex> to vector<1xi8>
        %84 = arith.maxui %83, %83 : vector<1xi8>
        %85 = arith.index_cast %29 : vector<2xi32> to vector<2xindex>
        %86 = arith.minsi %81, %85 : vector<2xindex>
        scf.yield
      }
      %87 = arith.index_cast %54 : i32 to index
      %88 = arith.maxsi %62, %87 : index
      %89 = arith.index_cast %88 : index to i32
      memref.store %89, %3[%66] : memref<12xi32>
      %90 = arith.maxui %88, %88 : index
      %91 = arith.constant 8 : index
      %92 = memref.load %1[%91] : memref<15xi32>
      %93 = arith.index_cast %92 : i32 to index
      %94 = vector.broadcast %93 : index to vector<1xindex>
      %95 = arith.shrui %70, %94 : vector<1xindex>
      %96 = memref.load %9[%56] : memref<7xi8>
      %97 = memref.load %9[%66] : memref<7xi8>
      %98 = memref.load %9[%74] : memref<7xi8>
      %99 = arith.constant 9 : index
      %100 = memref.load %1[%99] : memref<15xi32>
      %101 = arith.index_cast %100 : i32 to index
      %102 = vector.broadcast %101 : index to vector<2xindex>
      %103 = arith.constant 10 : index
      %104 = memref.load %1[%103] : memref<15xi32>
      %105 = arith.index_cast %104 : i32 to index
      %106 = vector.insert %105, %102 [1] : index into vector<2xindex>
      scf.for %107 = %96 to %97 step %98 : i8 {
        %108 = arith.index_cast %95 : vector<1xindex> to vector<1xi8>
        %109 = arith.maxui %108, %108 : vector<1xi8>
        %110 = arith.index_cast %48 : vector<2xi32> to vector<2xindex>
        %111 = arith.minsi %106, %110 : vector<2xindex>
        scf.yield
      }
      %112 = arith.index_cast %36 : i32 to index
      %113 = arith.maxsi %90, %112 : index
      %114 = arith.index_cast %113 : index to i32
      memref.store %114, %3[%74] : memref<12xi32>
      %115 = arith.constant 11 : index
      %116 = memref.load %1[%115] : memref<15xi32>
      %117 = vector.broadcast %116 : i32 to vector<1xi32>
      %118 = arith.sitofp %117 : vector<1xi32> to vector<1xf32>
      %119 = arith.maximumf %118, %118 : vector<1xf32>
      %120 = arith.constant 12 : index
      %121 = memref.load %1[%120] : memref<15xi32>
      %122 = vector.broadcast %121 : i32 to vector<1xi32>
      %123 = vector.interleave %117, %122 : vector<1xi32> -> vector<2xi32>
      %124 = vector.shape_cast %122 : vector<1xi32> to vector<1xi32>
      %125 = arith.constant dense<3> : vector<1xi32>
      %126 = arith.constant 13 : index
      %127 = memref.load %1[%126] : memref<15xi32>
      %128 = vector.broadcast %127 : i32 to vector<1xi32>
      %129 = arith.ori %125, %128 : vector<1xi32>
      %130 = arith.constant 14 : index
      %131 = memref.load %1[%130] : memref<15xi32>
      %132 = vector.broadcast %131 : i32 to vector<1xi32>
      %133 = vector.insert_strided_slice %132, %132 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
      %134 = vector.extract %119[0] : f32 from vector<1xf32>
      memref.store %134, %7[%56] : memref<10xf32>
      memref.store %123, %8[%35] : memref<6xvector<2xi32>>
      %135 = vector.extract %124[0] : i32 from vector<1xi32>
      memref.store %135, %3[%78] : memref<12xi32>
      %136 = vector.extract %129[0] : i32 from vector<1xi32>
      memref.store %136, %3[%91] : memref<12xi32>
      %137 = vector.extract %133[0] : i32 from vector<1xi32>
      memref.store %137, %3[%99] : memref<12xi32>
      %138 = arith.andi %13, %13 : i32
      %139 = arith.sitofp %129 : vector<1xi32> to vector<1xf16>
      %140 = vector.shuffle %139, %39 [1] : vector<1xf16>, vector<1xf16>
      %141 = memref.load %5[%51] : memref<8xi16>
      %142 = vector.broadcast %141 : i16 to vector<2xi16>
      %143 = memref.load %5[%56] : memref<8xi16>
      %144 = vector.insert %143, %142 [1] : i16 into vector<2xi16>
      %145 = arith.extsi %144 : vector<2xi16> to vector<2xi32>
      memref.store %138, %3[%103] : memref<12xi32>
      %146 = vector.extract %140[0] : f16 from vector<1xf16>
      %147 = arith.extf %146 : f16 to f32
      memref.store %147, %7[%66] : memref<10xf32>
      memref.store %145, %8[%51] : memref<6xvector<2xi32>>
      %148 = memref.load %5[%66] : memref<8xi16>
      %149 = arith.sitofp %148 : i16 to f16
      %150 = vector.fma %27, %27, %27 : vector<2xf16>
      %151 = arith.constant dense<-1927292489> : vector<1xi32>
      %152 = vector.interleave %151, %151 : vector<1xi32> -> vector<2xi32>
      %153 = arith.extf %149 : f16 to f32
      memref.store %153, %7[%74] : memref<10xf32>
      %154 = vector.extract %150[0] : f16 from vector<2xf16>
      %155 = arith.extf %154 : f16 to f32
      memref.store %155, %7[%78] : memref<10xf32>
      %156 = vector.extract %150[1] : f16 from vector<2xf16>
      %157 = arith.extf %156 : f16 to f32
      memref.store %157, %7[%91] : memref<10xf32>
      memref.store %152, %8[%56] : memref<6xvector<2xi32>>
      %158 = arith.andi %54, %54 : i32
      %159 = arith.sitofp %133 : vector<1xi32> to vector<1xf16>
      %160 = vector.shuffle %159, %139 [1] : vector<1xf16>, vector<1xf16>
      %161 = memref.load %5[%74] : memref<8xi16>
      %162 = vector.broadcast %161 : i16 to vector<2xi16>
      %163 = memref.load %5[%78] : memref<8xi16>
      %164 = vector.insert %163, %162 [1] : i16 into vector<2xi16>
      %165 = arith.extsi %164 : vector<2xi16> to vector<2xi32>
      memref.store %158, %3[%115] : memref<12xi32>
      %166 = vector.extract %160[0] : f16 from vector<1xf16>
      %167 = arith.extf %166 : f16 to f32
      memref.store %167, %7[%99] : memref<10xf32>
      memref.store %165, %8[%66] : memref<6xvector<2xi32>>
      gpu.return
    }
  }
}
