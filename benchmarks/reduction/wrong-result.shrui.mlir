// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<18xi32>, %1: memref<2xvector<2xf32>>, %2: memref<20xi32>, %3: memref<1xvector<2xf32>>, %4: memref<1xi16>, %5: memref<4xf32>, %6: memref<6xf32>, %7: memref<2xvector<2xi32>>, %8: memref<5xi8>, %9: memref<1xvector<2xi32>>, %10: memref<1xvector<4xi32>>, %11: memref<1xvector<4xf32>>, %12: memref<2xvector<4xf32>>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %13 = arith.constant 1 : i32
      %14 = arith.constant 0 : index
      %15 = memref.load %0[%14] : memref<18xi32>
      %16, %17 = arith.mulsi_extended %13, %15 : i32
      %18 = memref.load %1[%14] : memref<2xvector<2xf32>>
      %19 = arith.constant 1 : index
      %20 = memref.load %1[%19] : memref<2xvector<2xf32>>
      %21 = vector.fma %18, %20, %20 : vector<2xf32>
      memref.store %16, %2[%14] : memref<20xi32>
      memref.store %17, %2[%19] : memref<20xi32>
      memref.store %21, %3[%14] : memref<1xvector<2xf32>>
      %22 = memref.load %4[%14] : memref<1xi16>
      %23 = arith.sitofp %22 : i16 to f16
      %24 = memref.load %5[%14] : memref<4xf32>
      %25 = arith.truncf %24 : f32 to f16
      %26 = vector.broadcast %25 : f16 to vector<2xf16>
      %27 = memref.load %5[%19] : memref<4xf32>
      %28 = arith.truncf %27 : f32 to f16
      %29 = vector.insert %28, %26 [1] : f16 into vector<2xf16>
      %30 = vector.fma %29, %29, %29 : vector<2xf16>
      %31 = arith.constant dense<-1927292489> : vector<1xi32>
      %32 = vector.interleave %31, %31 : vector<1xi32> -> vector<2xi32>
      %33 = arith.extf %23 : f16 to f32
      memref.store %33, %6[%14] : memref<6xf32>
      %34 = vector.extract %30[0] : f16 from vector<2xf16>
      %35 = arith.extf %34 : f16 to f32
      memref.store %35, %6[%19] : memref<6xf32>
      %36 = vector.extract %30[1] : f16 from vector<2xf16>
      %37 = arith.extf %36 : f16 to f32
      %38 = arith.constant 2 : index
      memref.store %37, %6[%38] : memref<6xf32>
      memref.store %32, %7[%14] : memref<2xvector<2xi32>>
      %39 = memref.load %0[%19] : memref<18xi32>
      %40 = arith.index_cast %39 : i32 to index
      %41 = arith.maxui %40, %40 : index
      %42 = memref.load %0[%38] : memref<18xi32>
      %43 = arith.index_cast %42 : i32 to index
      %44 = vector.broadcast %43 : index to vector<1xindex>
      %45 = arith.constant 3 : index
      %46 = memref.load %0[%45] : memref<18xi32>
      %47 = arith.index_cast %46 : i32 to index
      %48 = vector.broadcast %47 : index to vector<1xindex>
      %49 = arith.shrui %44, %48 : vector<1xindex>
      %50 = memref.load %8[%14] : memref<5xi8>
      %51 = memref.load %8[%19] : memref<5xi8>
      %52 = memref.load %8[%38] : memref<5xi8>
      %53 = arith.constant 4 : index
      %54 = memref.load %0[%53] : memref<18xi32>
      %55 = arith.index_cast %54 : i32 to index
      %56 = vector.broadcast %55 : index to vector<2xindex>
      %57 = arith.constant 5 : index
      %58 = memref.load %0[%57] : memref<18xi32>
      %59 = arith.index_cast %58 : i32 to index
      %60 = vector.insert %59, %56 [1] : index into vector<2xindex>
      %61 = memref.load %9[%14] : memref<1xvector<2xi32>>
      scf.for %62 = %50 to %51 step %52 : i8 {
        %63 = arith.index_cast %49 : vector<1xindex> to vector<1xi8>
        %64 = arith.maxui %63, %63 : vector<1xi8>
        %65 = arith.index_cast %61 : vector<2xi32> to vector<2xindex>
        %66 = arith.minsi %60, %65 : vector<2xindex>
        scf.yield
      }
      %67 = arith.constant 6 : index
      %68 = memref.load %0[%67] : memref<18xi32>
      %69 = arith.index_cast %68 : i32 to index
      %70 = arith.maxsi %41, %69 : index
      %71 = arith.index_cast %70 : index to i32
      memref.store %71, %2[%38] : memref<20xi32>
      %72 = memref.load %8[%45] : memref<5xi8>
      %73 = memref.load %8[%53] : memref<5xi8>
      %74 = arith.shrui %72, %73 : i8
      %75 = arith.extui %74 : i8 to i32
      memref.store %75, %2[%45] : memref<20xi32>
      %76 = arith.constant 7 : index
      %77 = memref.load %0[%76] : memref<18xi32>
      %78 = arith.index_cast %77 : i32 to index
      %79 = arith.constant 3 : index
      %80 = arith.maxui %78, %79 : index
      %81 = arith.constant 1 : index
      %82 = arith.xori %80, %81 : index
      %83 = arith.constant 8 : index
      %84 = memref.load %0[%83] : memref<18xi32>
      %85 = arith.index_cast %84 : i32 to index
      %86 = arith.maxui %82, %85 : index
      %87 = arith.constant 9 : index
      %88 = memref.load %0[%87] : memref<18xi32>
      %89 = arith.index_cast %88 : i32 to index
      %90 = vector.broadcast %89 : index to vector<1xindex>
      %91 = vector.interleave %90, %90 : vector<1xindex> -> vector<2xindex>
      %92 = arith.remui %86, %86 : index
      %93 = arith.constant dense<0> : vector<1xindex>
      %94 = vector.shuffle %93, %93 [0] : vector<1xindex>, vector<1xindex>
      %95 = vector.extract %91[0] : index from vector<2xindex>
      %96 = arith.index_cast %95 : index to i32
      memref.store %96, %2[%53] : memref<20xi32>
      %97 = vector.extract %91[1] : index from vector<2xindex>
      %98 = arith.index_cast %97 : index to i32
      memref.store %98, %2[%57] : memref<20xi32>
      %99 = arith.index_cast %92 : index to i32
      memref.store %99, %2[%67] : memref<20xi32>
      %100 = vector.extract %94[0] : index from vector<1xindex>
      %101 = arith.index_cast %100 : index to i32
      memref.store %101, %2[%76] : memref<20xi32>
      %102 = arith.constant 10 : index
      %103 = memref.load %0[%102] : memref<18xi32>
      %104 = arith.index_cast %103 : i32 to index
      %105 = vector.broadcast %104 : index to vector<2xindex>
      %106 = arith.constant 11 : index
      %107 = memref.load %0[%106] : memref<18xi32>
      %108 = arith.index_cast %107 : i32 to index
      %109 = vector.insert %108, %105 [1] : index into vector<2xindex>
      %110 = arith.index_castui %109 : vector<2xindex> to vector<2xi32>
      %111 = arith.constant 12 : index
      %112 = memref.load %0[%111] : memref<18xi32>
      %113 = arith.index_cast %112 : i32 to index
      %114 = arith.constant 13 : index
      %115 = memref.load %0[%114] : memref<18xi32>
      %116 = arith.index_cast %115 : i32 to index
      %117 = arith.constant 14 : index
      %118 = memref.load %0[%117] : memref<18xi32>
      %119 = arith.index_cast %118 : i32 to index
      scf.for %120 = %113 to %116 step %119 {
        %121 = arith.constant dense<[-13145, -27791]> : vector<2xi16>
        %122 = arith.extui %121 : vector<2xi16> to vector<2xi32>
        scf.yield
      }
      %123 = arith.constant dense<[-2147483648, 0]> : vector<2xindex>
      %124 = arith.subi %109, %123 : vector<2xindex>
      memref.store %110, %7[%19] : memref<2xvector<2xi32>>
      %125 = vector.extract %124[0] : index from vector<2xindex>
      %126 = arith.index_cast %125 : index to i32
      memref.store %126, %2[%83] : memref<20xi32>
      %127 = vector.extract %124[1] : index from vector<2xindex>
      %128 = arith.index_cast %127 : index to i32
      memref.store %128, %2[%87] : memref<20xi32>
      %129 = arith.constant 15 : index
      %130 = memref.load %0[%129] : memref<18xi32>
      %131 = arith.index_cast %130 : i32 to index
      %132 = arith.xori %131, %131 : index
      %133 = arith.constant 16 : index
      %134 = memref.load %0[%133] : memref<18xi32>
      %135 = arith.sitofp %134 : i32 to f32
      %136 = memref.load %5[%38] : memref<4xf32>
      %137 = arith.maximumf %135, %136 : f32
      %138 = memref.load %10[%14] : memref<1xvector<4xi32>>
      %139 = arith.sitofp %138 : vector<4xi32> to vector<4xf32>
      %140 = memref.load %11[%14] : memref<1xvector<4xf32>>
      %141 = vector.shuffle %139, %140 [2, 3, 6, 2] : vector<4xf32>, vector<4xf32>
      %142 = memref.load %5[%45] : memref<4xf32>
      %143 = arith.truncf %142 : f32 to f16
      %144 = arith.extf %143 : f16 to f32
      %145 = vector.step : vector<4xindex>
      %146 = arith.index_cast %132 : index to i32
      memref.store %146, %2[%102] : memref<20xi32>
      memref.store %135, %6[%45] : memref<6xf32>
      memref.store %137, %6[%53] : memref<6xf32>
      memref.store %141, %12[%14] : memref<2xvector<4xf32>>
      memref.store %144, %6[%57] : memref<6xf32>
      %147 = vector.extract %145[0] : index from vector<4xindex>
      %148 = arith.index_cast %147 : index to i32
      memref.store %148, %2[%106] : memref<20xi32>
      %149 = vector.extract %145[1] : index from vector<4xindex>
      %150 = arith.index_cast %149 : index to i32
      memref.store %150, %2[%111] : memref<20xi32>
      %151 = vector.extract %145[2] : index from vector<4xindex>
      %152 = arith.index_cast %151 : index to i32
      memref.store %152, %2[%114] : memref<20xi32>
      %153 = vector.extract %145[3] : index from vector<4xindex>
      %154 = arith.index_cast %153 : index to i32
      memref.store %154, %2[%117] : memref<20xi32>
      %155 = vector.step : vector<4xindex>
      %156 = arith.constant 17 : index
      %157 = memref.load %0[%156] : memref<18xi32>
      %158 = arith.index_cast %157 : i32 to index
      %159 = arith.minui %158, %158 : index
      %160 = arith.constant dense<0.44442078471183777> : vector<1xf32>
      %161 = vector.broadcast %160 : vector<1xf32> to vector<4xf32>
      %162 = vector.extract %155[0] : index from vector<4xindex>
      %163 = arith.index_cast %162 : index to i32
      memref.store %163, %2[%129] : memref<20xi32>
      %164 = vector.extract %155[1] : index from vector<4xindex>
      %165 = arith.index_cast %164 : index to i32
      memref.store %165, %2[%133] : memref<20xi32>
      %166 = vector.extract %155[2] : index from vector<4xindex>
      %167 = arith.index_cast %166 : index to i32
      memref.store %167, %2[%156] : memref<20xi32>
      %168 = vector.extract %155[3] : index from vector<4xindex>
      %169 = arith.index_cast %168 : index to i32
      %170 = arith.constant 18 : index
      memref.store %169, %2[%170] : memref<20xi32>
      %171 = arith.index_cast %159 : index to i32
      %172 = arith.constant 19 : index
      memref.store %171, %2[%172] : memref<20xi32>
      memref.store %161, %12[%19] : memref<2xvector<4xf32>>
      gpu.return
    }
  }
}
