// RUN: mlir-opt %s '--pass-pipeline=builtin.module(map-memref-spirv-storage-class,convert-tensor-to-spirv,convert-complex-to-spirv,convert-math-to-spirv,convert-index-to-spirv,convert-vector-to-spirv,convert-memref-to-spirv,convert-arith-to-spirv,convert-scf-to-spirv,convert-func-to-spirv,reconcile-unrealized-casts)' \
// RUN:   | sed -e '/^module /s/$/ spirv.module Logical GLSL450 {/' -e 's/^}$/} }/' \
// RUN:   | mlir-opt '--pass-pipeline=builtin.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  func.func @kernel(%0: memref<12xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0)>}, %1: memref<2xf32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 1)>}, %2: memref<8xi16> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 2)>}, %3: memref<20xi32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 3)>}, %4: memref<5xf32> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 4)>}, %5: memref<5xvector<2xi32>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 5)>}, %6: memref<1xf8E4M3FN> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 6)>}, %7: memref<1xf8E4M3FN> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 7)>}) attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
    %8 = arith.constant 0 : index
    %9 = memref.load %0[%8] : memref<12xi32>
    %10 = arith.andi %9, %9 : i32
    %11 = arith.constant 1 : index
    %12 = memref.load %0[%11] : memref<12xi32>
    %13 = vector.broadcast %12 : i32 to vector<1xi32>
    %14 = arith.sitofp %13 : vector<1xi32> to vector<1xf16>
    %15 = memref.load %1[%8] : memref<2xf32>
    %16 = arith.truncf %15 : f32 to f16
    %17 = vector.broadcast %16 : f16 to vector<1xf16>
    %18 = vector.shuffle %14, %17 [1] : vector<1xf16>, vector<1xf16>
    %19 = memref.load %2[%8] : memref<8xi16>
    %20 = vector.broadcast %19 : i16 to vector<2xi16>
    %21 = memref.load %2[%11] : memref<8xi16>
    %22 = vector.insert %21, %20 [1] : i16 into vector<2xi16>
    %23 = arith.extsi %22 : vector<2xi16> to vector<2xi32>
    memref.store %10, %3[%8] : memref<20xi32>
    %24 = vector.extract %18[0] : f16 from vector<1xf16>
    %25 = arith.extf %24 : f16 to f32
    memref.store %25, %4[%8] : memref<5xf32>
    memref.store %23, %5[%8] : memref<5xvector<2xi32>>
    %26 = arith.andi %10, %10 : i32
    %27 = arith.constant 2 : index
    %28 = memref.load %0[%27] : memref<12xi32>
    %29 = vector.broadcast %28 : i32 to vector<1xi32>
    %30 = arith.sitofp %29 : vector<1xi32> to vector<1xf16>
    %31 = vector.shuffle %30, %14 [1] : vector<1xf16>, vector<1xf16>
    %32 = memref.load %2[%27] : memref<8xi16>
    %33 = vector.broadcast %32 : i16 to vector<2xi16>
    %34 = arith.constant 3 : index
    %35 = memref.load %2[%34] : memref<8xi16>
    %36 = vector.insert %35, %33 [1] : i16 into vector<2xi16>
    %37 = arith.extsi %36 : vector<2xi16> to vector<2xi32>
    memref.store %26, %3[%11] : memref<20xi32>
    %38 = vector.extract %31[0] : f16 from vector<1xf16>
    %39 = arith.extf %38 : f16 to f32
    memref.store %39, %4[%11] : memref<5xf32>
    memref.store %37, %5[%11] : memref<5xvector<2xi32>>
    %40 = arith.andi %26, %26 : i32
    %41 = memref.load %0[%34] : memref<12xi32>
    %42 = vector.broadcast %41 : i32 to vector<1xi32>
    %43 = arith.sitofp %42 : vector<1xi32> to vector<1xf16>
    %44 = vector.shuffle %43, %30 [1] : vector<1xf16>, vector<1xf16>
    %45 = arith.constant 4 : index
    %46 = memref.load %2[%45] : memref<8xi16>
    %47 = vector.broadcast %46 : i16 to vector<2xi16>
    %48 = arith.constant 5 : index
    %49 = memref.load %2[%48] : memref<8xi16>
    %50 = vector.insert %49, %47 [1] : i16 into vector<2xi16>
    %51 = arith.extsi %50 : vector<2xi16> to vector<2xi32>
    memref.store %40, %3[%27] : memref<20xi32>
    %52 = vector.extract %44[0] : f16 from vector<1xf16>
    %53 = arith.extf %52 : f16 to f32
    memref.store %53, %4[%27] : memref<5xf32>
    memref.store %51, %5[%27] : memref<5xvector<2xi32>>
    %54 = arith.andi %26, %26 : i32
    %55 = memref.load %0[%45] : memref<12xi32>
    %56 = vector.broadcast %55 : i32 to vector<1xi32>
    %57 = arith.sitofp %56 : vector<1xi32> to vector<1xf16>
    %58 = vector.shuffle %57, %43 [1] : vector<1xf16>, vector<1xf16>
    %59 = arith.constant 6 : index
    %60 = memref.load %2[%59] : memref<8xi16>
    %61 = vector.broadcast %60 : i16 to vector<2xi16>
    %62 = arith.constant 7 : index
    %63 = memref.load %2[%62] : memref<8xi16>
    %64 = vector.insert %63, %61 [1] : i16 into vector<2xi16>
    %65 = arith.extsi %64 : vector<2xi16> to vector<2xi32>
    memref.store %54, %3[%34] : memref<20xi32>
    %66 = vector.extract %58[0] : f16 from vector<1xf16>
    %67 = arith.extf %66 : f16 to f32
    memref.store %67, %4[%34] : memref<5xf32>
    memref.store %65, %5[%34] : memref<5xvector<2xi32>>
    %68 = memref.load %0[%48] : memref<12xi32>
    %69 = arith.index_cast %68 : i32 to index
    %70 = vector.broadcast %69 : index to vector<2xindex>
    %71 = memref.load %0[%59] : memref<12xi32>
    %72 = arith.index_cast %71 : i32 to index
    %73 = vector.insert %72, %70 [1] : index into vector<2xindex>
    %74 = arith.index_castui %73 : vector<2xindex> to vector<2xi32>
    %75 = memref.load %0[%62] : memref<12xi32>
    %76 = arith.index_cast %75 : i32 to index
    %77 = arith.constant 8 : index
    %78 = memref.load %0[%77] : memref<12xi32>
    %79 = arith.index_cast %78 : i32 to index
    %80 = arith.constant 9 : index
    %81 = memref.load %0[%80] : memref<12xi32>
    %82 = arith.index_cast %81 : i32 to index
    scf.for %83 = %76 to %79 step %82 {
      %84 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
      %85 = arith.extui %84 : vector<2xi16> to vector<2xi32>
      scf.yield
    }
    %86 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
    %87 = arith.subi %73, %86 : vector<2xindex>
    memref.store %74, %5[%45] : memref<5xvector<2xi32>>
    %88 = vector.extract %87[0] : index from vector<2xindex>
    %89 = arith.index_cast %88 : index to i32
    memref.store %89, %3[%45] : memref<20xi32>
    %90 = vector.extract %87[1] : index from vector<2xindex>
    %91 = arith.index_cast %90 : index to i32
    memref.store %91, %3[%48] : memref<20xi32>
    %92 = memref.load %6[%8] : memref<1xf8E4M3FN>
    %93 = math.log2 %92 : f8E4M3FN
    memref.store %93, %7[%8] : memref<1xf8E4M3FN>
    %94 = arith.index_cast %10 : i32 to index
    %95 = arith.constant 3 : index
    %96 = arith.maxui %94, %95 : index
    %97 = arith.constant 1 : index
    %98 = arith.xori %96, %97 : index
    %99 = arith.constant 10 : index
    %100 = memref.load %0[%99] : memref<12xi32>
    %101 = arith.index_cast %100 : i32 to index
    %102 = arith.maxui %98, %101 : index
    %103 = arith.constant 11 : index
    %104 = memref.load %0[%103] : memref<12xi32>
    %105 = arith.index_cast %104 : i32 to index
    %106 = vector.broadcast %105 : index to vector<1xindex>
    %107 = vector.interleave %106, %106 : vector<1xindex> -> vector<2xindex>
    %108 = arith.remui %102, %102 : index
    %109 = arith.constant dense<0> : vector<1xindex>
    %110 = vector.shuffle %109, %109 [0] : vector<1xindex>, vector<1xindex>
    %111 = vector.extract %107[0] : index from vector<2xindex>
    %112 = arith.index_cast %111 : index to i32
    memref.store %112, %3[%59] : memref<20xi32>
    %113 = vector.extract %107[1] : index from vector<2xindex>
    %114 = arith.index_cast %113 : index to i32
    memref.store %114, %3[%62] : memref<20xi32>
    %115 = arith.index_cast %108 : index to i32
    memref.store %115, %3[%77] : memref<20xi32>
    %116 = vector.extract %110[0] : index from vector<1xindex>
    %117 = arith.index_cast %116 : index to i32
    memref.store %117, %3[%80] : memref<20xi32>
    %118 = arith.index_cast %10 : i32 to index
    %119 = arith.constant 3 : index
    %120 = arith.maxui %118, %119 : index
    %121 = arith.constant 1 : index
    %122 = arith.xori %120, %121 : index
    %123 = arith.maxui %122, %94 : index
    %124 = vector.interleave %110, %110 : vector<1xindex> -> vector<2xindex>
    %125 = arith.remui %123, %123 : index
    %126 = arith.constant dense<0> : vector<1xindex>
    %127 = vector.shuffle %126, %126 [0] : vector<1xindex>, vector<1xindex>
    %128 = vector.extract %124[0] : index from vector<2xindex>
    %129 = arith.index_cast %128 : index to i32
    memref.store %129, %3[%99] : memref<20xi32>
    %130 = vector.extract %124[1] : index from vector<2xindex>
    %131 = arith.index_cast %130 : index to i32
    memref.store %131, %3[%103] : memref<20xi32>
    %132 = arith.index_cast %125 : index to i32
    %133 = arith.constant 12 : index
    memref.store %132, %3[%133] : memref<20xi32>
    %134 = vector.extract %127[0] : index from vector<1xindex>
    %135 = arith.index_cast %134 : index to i32
    %136 = arith.constant 13 : index
    memref.store %135, %3[%136] : memref<20xi32>
    %137 = arith.constant -729774497 : index
    %138 = arith.maxsi %98, %137 : index
    %139 = vector.interleave %110, %110 : vector<1xindex> -> vector<2xindex>
    %140 = memref.load %1[%11] : memref<2xf32>
    %141 = arith.truncf %140 : f32 to bf16
    %142 = arith.divsi %137, %98 : index
    %143, %144 = arith.mului_extended %142, %142 : index
    %145 = arith.index_cast %138 : index to i32
    %146 = arith.constant 14 : index
    memref.store %145, %3[%146] : memref<20xi32>
    %147 = vector.extract %139[0] : index from vector<2xindex>
    %148 = arith.index_cast %147 : index to i32
    %149 = arith.constant 15 : index
    memref.store %148, %3[%149] : memref<20xi32>
    %150 = vector.extract %139[1] : index from vector<2xindex>
    %151 = arith.index_cast %150 : index to i32
    %152 = arith.constant 16 : index
    memref.store %151, %3[%152] : memref<20xi32>
    %153 = arith.extf %141 : bf16 to f32
    memref.store %153, %4[%45] : memref<5xf32>
    %154 = arith.index_cast %142 : index to i32
    %155 = arith.constant 17 : index
    memref.store %154, %3[%155] : memref<20xi32>
    %156 = arith.index_cast %143 : index to i32
    %157 = arith.constant 18 : index
    memref.store %156, %3[%157] : memref<20xi32>
    %158 = arith.index_cast %144 : index to i32
    %159 = arith.constant 19 : index
    memref.store %158, %3[%159] : memref<20xi32>
    return
  }
}
