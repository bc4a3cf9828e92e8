// RUN: mlir-opt %s '--pass-pipeline=builtin.module(map-memref-spirv-storage-class,convert-tensor-to-spirv,convert-complex-to-spirv,convert-math-to-spirv,convert-index-to-spirv,convert-vector-to-spirv,convert-memref-to-spirv,convert-arith-to-spirv,convert-scf-to-spirv,convert-func-to-spirv,reconcile-unrealized-casts)' \
// RUN:   | sed -e '/^module /s/$/ spirv.module Logical GLSL450 {/' -e 's/^}$/} }/' \
// RUN:   | mlir-opt '--pass-pipeline=builtin.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  func.func @kernel(%0: memref<11xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0)>}, %1: memref<27xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 1)>}, %2: memref<1xvector<4xf32>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 2)>}, %3: memref<2xvector<2xf32>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3)>}, %4: memref<2xvector<2xf32>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 4)>}, %5: memref<3xvector<2xi32>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 5)>}, %6: memref<3xf32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 6)>}, %7: memref<4xf32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 7)>}) attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
    %8 = arith.constant 0 : index
    %9 = memref.load %0[%8] : memref<11xi32>
    %10 = arith.index_cast %9 : i32 to index
    %11 = arith.constant 3 : index
    %12 = arith.maxui %10, %11 : index
    %13 = arith.constant 1 : index
    %14 = arith.xori %12, %13 : index
    %15 = arith.constant 1 : index
    %16 = memref.load %0[%15] : memref<11xi32>
    %17 = arith.index_cast %16 : i32 to index
    %18 = arith.maxui %14, %17 : index
    %19 = arith.constant 2 : index
    %20 = memref.load %0[%19] : memref<11xi32>
    %21 = arith.index_cast %20 : i32 to index
    %22 = vector.broadcast %21 : index to vector<1xindex>
    %23 = vector.interleave %22, %22 : vector<1xindex> -> vector<2xindex>
    %24 = arith.remui %18, %18 : index
    %25 = arith.constant dense<0> : vector<1xindex>
    %26 = vector.shuffle %25, %25 [0] : vector<1xindex>, vector<1xindex>
    %27 = vector.extract %23[0] : index from vector<2xindex>
    %28 = arith.index_cast %27 : index to i32
    memref.store %28, %1[%8] : memref<27xi32>
    %29 = vector.extract %23[1] : index from vector<2xindex>
    %30 = arith.index_cast %29 : index to i32
    memref.store %30, %1[%15] : memref<27xi32>
    %31 = arith.index_cast %24 : index to i32
    memref.store %31, %1[%19] : memref<27xi32>
    %32 = vector.extract %26[0] : index from vector<1xindex>
    %33 = arith.index_cast %32 : index to i32
    %34 = arith.constant 3 : index
    memref.store %33, %1[%34] : memref<27xi32>
    %35 = vector.step : vector<4xindex>
    %36 = arith.minui %14, %14 : index
    %37 = arith.constant dense<0.44442078471183777> : vector<1xf32>
    %38 = vector.broadcast %37 : vector<1xf32> to vector<4xf32>
    %39 = vector.extract %35[0] : index from vector<4xindex>
    %40 = arith.index_cast %39 : index to i32
    %41 = arith.constant 4 : index
    memref.store %40, %1[%41] : memref<27xi32>
    %42 = vector.extract %35[1] : index from vector<4xindex>
    %43 = arith.index_cast %42 : index to i32
    %44 = arith.constant 5 : index
    memref.store %43, %1[%44] : memref<27xi32>
    %45 = vector.extract %35[2] : index from vector<4xindex>
    %46 = arith.index_cast %45 : index to i32
    %47 = arith.constant 6 : index
    memref.store %46, %1[%47] : memref<27xi32>
    %48 = vector.extract %35[3] : index from vector<4xindex>
    %49 = arith.index_cast %48 : index to i32
    %50 = arith.constant 7 : index
    memref.store %49, %1[%50] : memref<27xi32>
    %51 = arith.index_cast %36 : index to i32
    %52 = arith.constant 8 : index
    memref.store %51, %1[%52] : memref<27xi32>
    memref.store %38, %2[%8] : memref<1xvector<4xf32>>
    %53 = arith.constant 1 : i32
    %54 = memref.load %0[%34] : memref<11xi32>
    %55, %56 = arith.mulsi_extended %53, %54 : i32
    %57 = memref.load %3[%8] : memref<2xvector<2xf32>>
    %58 = memref.load %3[%15] : memref<2xvector<2xf32>>
    %59 = vector.fma %57, %58, %58 : vector<2xf32>
    %60 = arith.constant 9 : index
    memref.store %55, %1[%60] : memref<27xi32>
    %61 = arith.constant 10 : index
    memref.store %56, %1[%61] : memref<27xi32>
    memref.store %59, %4[%8] : memref<2xvector<2xf32>>
    %62 = arith.index_castui %23 : vector<2xindex> to vector<2xi32>
    %63 = memref.load %0[%41] : memref<11xi32>
    %64 = arith.index_cast %63 : i32 to index
    %65 = memref.load %0[%44] : memref<11xi32>
    %66 = arith.index_cast %65 : i32 to index
    %67 = memref.load %0[%47] : memref<11xi32>
    %68 = arith.index_cast %67 : i32 to index
    scf.for %69 = %64 to %66 step %68 {
      %70 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
      %71 = arith.extui %70 : vector<2xi16> to vector<2xi32>
      scf.yield
    }
    %72 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
    %73 = arith.subi %23, %72 : vector<2xindex>
    memref.store %62, %5[%8] : memref<3xvector<2xi32>>
    %74 = vector.extract %73[0] : index from vector<2xindex>
    %75 = arith.index_cast %74 : index to i32
    %76 = arith.constant 11 : index
    memref.store %75, %1[%76] : memref<27xi32>
    %77 = vector.extract %73[1] : index from vector<2xindex>
    %78 = arith.index_cast %77 : index to i32
    %79 = arith.constant 12 : index
    memref.store %78, %1[%79] : memref<27xi32>
    %80 = memref.load %6[%8] : memref<3xf32>
    %81 = arith.truncf %80 : f32 to bf16
    %82 = memref.load %6[%15] : memref<3xf32>
    %83 = arith.truncf %82 : f32 to bf16
    %84 = math.powf %81, %83 : bf16
    %85 = arith.extf %84 : bf16 to f32
    memref.store %85, %7[%8] : memref<4xf32>
    %86 = memref.load %0[%50] : memref<11xi32>
    %87 = vector.broadcast %86 : i32 to vector<1xi32>
    %88 = arith.sitofp %87 : vector<1xi32> to vector<1xf32>
    %89 = arith.maximumf %88, %88 : vector<1xf32>
    %90 = memref.load %0[%52] : memref<11xi32>
    %91 = vector.broadcast %90 : i32 to vector<1xi32>
    %92 = vector.interleave %87, %91 : vector<1xi32> -> vector<2xi32>
    %93 = vector.shape_cast %91 : vector<1xi32> to vector<1xi32>
    %94 = arith.constant dense<3> : vector<1xi32>
    %95 = memref.load %0[%60] : memref<11xi32>
    %96 = vector.broadcast %95 : i32 to vector<1xi32>
    %97 = arith.ori %94, %96 : vector<1xi32>
    %98 = memref.load %0[%61] : memref<11xi32>
    %99 = vector.broadcast %98 : i32 to vector<1xi32>
    %100 = vector.insert_strided_slice %99, %99 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
    %101 = vector.extract %89[0] : f32 from vector<1xf32>
    memref.store %101, %7[%15] : memref<4xf32>
    memref.store %92, %5[%15] : memref<3xvector<2xi32>>
    %102 = vector.extract %93[0] : i32 from vector<1xi32>
    %103 = arith.constant 13 : index
    memref.store %102, %1[%103] : memref<27xi32>
    %104 = vector.extract %97[0] : i32 from vector<1xi32>
    %105 = arith.constant 14 : index
    memref.store %104, %1[%105] : memref<27xi32>
    %106 = vector.extract %100[0] : i32 from vector<1xi32>
    %107 = arith.constant 15 : index
    memref.store %106, %1[%107] : memref<27xi32>
    %108 = arith.sitofp %93 : vector<1xi32> to vector<1xf32>
    %109 = arith.maximumf %108, %108 : vector<1xf32>
    %110 = vector.interleave %93, %97 : vector<1xi32> -> vector<2xi32>
    %111 = vector.shape_cast %97 : vector<1xi32> to vector<1xi32>
    %112 = arith.constant dense<3> : vector<1xi32>
    %113 = arith.ori %112, %93 : vector<1xi32>
    %114 = vector.insert_strided_slice %100, %100 {offsets = [0], strides = [1]} : vector<1xi32> into vector<1xi32>
    %115 = vector.extract %109[0] : f32 from vector<1xf32>
    memref.store %115, %7[%19] : memref<4xf32>
    memref.store %110, %5[%19] : memref<3xvector<2xi32>>
    %116 = vector.extract %111[0] : i32 from vector<1xi32>
    %117 = arith.constant 16 : index
    memref.store %116, %1[%117] : memref<27xi32>
    %118 = vector.extract %113[0] : i32 from vector<1xi32>
    %119 = arith.constant 17 : index
    memref.store %118, %1[%119] : memref<27xi32>
    %120 = vector.extract %114[0] : i32 from vector<1xi32>
    %121 = arith.constant 18 : index
    memref.store %120, %1[%121] : memref<27xi32>
    %122 = arith.constant 1 : i32
    %123, %124 = arith.mulsi_extended %122, %56 : i32
    %125 = vector.fma %59, %59, %59 : vector<2xf32>
    %126 = arith.constant 19 : index
    memref.store %123, %1[%126] : memref<27xi32>
    %127 = arith.constant 20 : index
    memref.store %124, %1[%127] : memref<27xi32>
    memref.store %125, %4[%15] : memref<2xvector<2xf32>>
    %128 = arith.constant -729774497 : index
    %129 = arith.maxsi %14, %128 : index
    %130 = vector.interleave %26, %26 : vector<1xindex> -> vector<2xindex>
    %131 = memref.load %6[%19] : memref<3xf32>
    %132 = arith.truncf %131 : f32 to bf16
    %133 = arith.divsi %128, %14 : index
    %134, %135 = arith.mului_extended %133, %133 : index
    %136 = arith.index_cast %129 : index to i32
    %137 = arith.constant 21 : index
    memref.store %136, %1[%137] : memref<27xi32>
    %138 = vector.extract %130[0] : index from vector<2xindex>
    %139 = arith.index_cast %138 : index to i32
    %140 = arith.constant 22 : index
    memref.store %139, %1[%140] : memref<27xi32>
    %141 = vector.extract %130[1] : index from vector<2xindex>
    %142 = arith.index_cast %141 : index to i32
    %143 = arith.constant 23 : index
    memref.store %142, %1[%143] : memref<27xi32>
    %144 = arith.extf %132 : bf16 to f32
    memref.store %144, %7[%34] : memref<4xf32>
    %145 = arith.index_cast %133 : index to i32
    %146 = arith.constant 24 : index
    memref.store %145, %1[%146] : memref<27xi32>
    %147 = arith.index_cast %134 : index to i32
    %148 = arith.constant 25 : index
    memref.store %147, %1[%148] : memref<27xi32>
    %149 = arith.index_cast %135 : index to i32
    %150 = arith.constant 26 : index
    memref.store %149, %1[%150] : memref<27xi32>
    return
  }
}
