// RUN: mlir-opt %s '--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))' \
// RUN:   | sed -n -e '/^[#!]/p' -e '/^ *spirv\.module /!d' -e :a -e N -e '/^\( *\)[^ ].*\n\1}$/!ba' -e p -e :b -e n -e bb \
// RUN:   | mlir-translate --no-implicit-module --serialize-spirv

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>} {
  gpu.module @kernels {
    gpu.func @kernel(%0: memref<13xi32>, %1: memref<6xi8>, %2: memref<2xvector<2xi32>>, %3: memref<15xi32>, %4: memref<6xvector<2xi32>>, %5: memref<3xf32>, %6: memref<9xf32>, %7: memref<4xi1>, %8: memref<1xi1>) kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %9 = arith.constant 0 : index
      %10 = memref.load %0[%9] : memref<13xi32>
      %11 = arith.index_cast %10 : i32 to index
      %12 = arith.maxui %11, %11 : index
      %13 = arith.constant 1 : index
      %14 = memref.load %0[%13] : memref<13xi32>
      %15 = arith.index_cast %14 : i32 to index
      %16 = vector.broadcast %15 : index to vector<1xindex>
      %17 = arith.constant 2 : index
      %18 = memref.load %0[%17] : memref<13xi32>
      %19 = arith.index_cast %18 : i32 to index
      %20 = vector.broadcast %19 : index to vector<1xindex>
      %21 = arith.shrui %16, %20 : vector<1xindex>
      %22 = memref.load %1[%9] : memref<6xi8>
      %23 = memref.load %1[%13] : memref<6xi8>
      %24 = memref.load %1[%17] : memref<6xi8>
      %25 = arith.constant 3 : index
      %26 = memref.load %0[%25] : memref<13xi32>
      %27 = arith.index_cast %26 : i32 to index
      %28 = vector.broadcast %27 : index to vector<2xindex>
      %29 = arith.constant 4 : index
      %30 = memref.load %0[%29] : memref<13xi32>
      %31 = arith.index_cast %30 : i32 to index
      %32 = vector.insert %31, %28 [1] : index into vector<2xindex>
      %33 = memref.load %2[%9] : memref<2xvector<2xi32>>
      scf.for unsigned %34 = %22 to %23 step %24 : i8 {
        %35 = arith.index_cast %21 : vector<1xindex> to vector<1xi8>
        %36 = arith.maxui %35, %35 : vector<1xi8>
        %37 = arith.index_cast %33 : vector<2xi32> to vector<2xindex>
        %38 = arith.minsi %32, %37 : vector<2xindex>
        scf.yield
      }
      %39 = arith.constant 5 : index
      %40 = memref.load %0[%39] : memref<13xi32>
      %41 = arith.index_cast %40 : i32 to index
      %42 = arith.maxsi %12, %41 : index
      %43 = arith.index_cast %42 : index to i32
      memref.store %43, %3[%9] : memref<15xi32>
      %44 = arith.constant dense<3> : vector<2xi32>
      %45 = memref.load %2[%13] : memref<2xvector<2xi32>>
      %46 = arith.cmpi slt, %45, %45 : vector<2xi32>
      %47 = arith.extui %46 : vector<2xi1> to vector<2xi32>
      %48 = arith.constant 6 : index
      %49 = memref.load %0[%48] : memref<13xi32>
      %50 = arith.cmpi ugt, %49, %49 : i32
      %51 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %52 = arith.constant dense<255> : vector<2xi32>
      %53 = arith.select %50, %51, %52 : vector<2xi32>
      memref.store %44, %4[%9] : memref<6xvector<2xi32>>
      memref.store %47, %4[%13] : memref<6xvector<2xi32>>
      memref.store %53, %4[%17] : memref<6xvector<2xi32>>
      %54 = arith.xori %12, %12 : index
      %55 = memref.load %5[%9] : memref<3xf32>
      %56 = arith.maximumf %55, %55 : f32
      %57 = arith.addf %56, %56 : f32
      %58 = memref.load %5[%13] : memref<3xf32>
      %59 = arith.truncf %58 : f32 to f16
      %60 = arith.extf %59 : f16 to f32
      %61 = arith.extf %59 : f16 to f32
      %62 = arith.index_cast %54 : index to i32
      memref.store %62, %3[%13] : memref<15xi32>
      memref.store %57, %6[%9] : memref<9xf32>
      memref.store %60, %6[%13] : memref<9xf32>
      memref.store %61, %6[%17] : memref<9xf32>
      %63 = memref.load %5[%17] : memref<3xf32>
      %64 = arith.truncf %63 : f32 to f16
      %65 = arith.extf %64 : f16 to f32
      %66 = arith.constant 7 : index
      %67 = memref.load %0[%66] : memref<13xi32>
      %68 = arith.constant 8 : index
      %69 = memref.load %0[%68] : memref<13xi32>
      %70 = arith.constant 9 : index
      %71 = memref.load %0[%70] : memref<13xi32>
      %72 = scf.while (%73 = %67) : (i32) -> (i32) {
        %74 = arith.cmpi slt, %73, %69 : i32
        %75 = arith.andi %74, %74 : i1
        scf.condition(%75) %73 : i32
      } do {
      ^bb0(%76: i32):
        %77 = arith.minimumf %65, %65 : f32
        %78 = arith.trunci %71 : i32 to i16
        %79 = arith.constant 1 : i32
        %80 = arith.addi %76, %79 : i32
        scf.yield %80 : i32
      }
      %81 = arith.maxnumf %65, %60 : f32
      %82 = arith.divf %65, %81 : f32
      %83 = arith.trunci %72 : i32 to i16
      %84 = arith.extsi %83 : i16 to i32
      %85 = arith.sitofp %84 : i32 to f16
      %86 = arith.extf %85 : f16 to f32
      memref.store %65, %6[%25] : memref<9xf32>
      memref.store %72, %3[%17] : memref<15xi32>
      memref.store %81, %6[%29] : memref<9xf32>
      memref.store %82, %6[%39] : memref<9xf32>
      memref.store %84, %3[%25] : memref<15xi32>
      memref.store %86, %6[%48] : memref<9xf32>
      %87 = arith.constant -729774497 : index
      %88 = arith.maxsi %54, %87 : index
      %89 = vector.step : vector<3xindex>
      %90 = arith.divui %54, %88 : index
      %91 = arith.truncf %86 : f32 to bf16
      %92 = arith.divsi %87, %90 : index
      %93 = vector.extract %89[0] : index from vector<3xindex>
      %94 = arith.index_cast %93 : index to i32
      memref.store %94, %3[%29] : memref<15xi32>
      %95 = vector.extract %89[1] : index from vector<3xindex>
      %96 = arith.index_cast %95 : index to i32
      memref.store %96, %3[%39] : memref<15xi32>
      %97 = vector.extract %89[2] : index from vector<3xindex>
      %98 = arith.index_cast %97 : index to i32
      memref.store %98, %3[%48] : memref<15xi32>
      %99 = arith.index_cast %90 : index to i32
      memref.store %99, %3[%66] : memref<15xi32>
      %100 = arith.extf %91 : bf16 to f32
      memref.store %100, %6[%66] : memref<9xf32>
      %101 = arith.index_cast %92 : index to i32
      memref.store %101, %3[%68] : memref<15xi32>
      %102 = memref.load %7[%9] : memref<4xi1>
      %103 = vector.broadcast %102 : i1 to vector<4xi1>
      %104 = memref.load %7[%13] : memref<4xi1>
      %105 = vector.insert %104, %103 [1] : i1 into vector<4xi1>
      %106 = memref.load %7[%17] : memref<4xi1>
      %107 = vector.insert %106, %105 [2] : i1 into vector<4xi1>
      %108 = memref.load %7[%25] : memref<4xi1>
      %109 = vector.insert %108, %107 [3] : i1 into vector<4xi1>
      %110 = vector.reduction <mul>, %109 : vector<4xi1> into i1
      memref.store %110, %8[%9] : memref<1xi1>
      %111 = arith.constant -729774497 : index
      %112 = arith.maxsi %42, %111 : index
      %113 = vector.step : vector<3xindex>
      %114 = arith.divui %42, %112 : index
      %115 = arith.truncf %57 : f32 to bf16
      %116 = arith.divsi %111, %114 : index
      %117 = vector.extract %113[0] : index from vector<3xindex>
      %118 = arith.index_cast %117 : index to i32
      memref.store %118, %3[%70] : memref<15xi32>
      %119 = vector.extract %113[1] : index from vector<3xindex>
      %120 = arith.index_cast %119 : index to i32
      %121 = arith.constant 10 : index
      memref.store %120, %3[%121] : memref<15xi32>
      %122 = vector.extract %113[2] : index from vector<3xindex>
      %123 = arith.index_cast %122 : index to i32
      %124 = arith.constant 11 : index
      memref.store %123, %3[%124] : memref<15xi32>
      %125 = arith.index_cast %114 : index to i32
      %126 = arith.constant 12 : index
      memref.store %125, %3[%126] : memref<15xi32>
      %127 = arith.extf %115 : bf16 to f32
      memref.store %127, %6[%68] : memref<9xf32>
      %128 = arith.index_cast %116 : index to i32
      %129 = arith.constant 13 : index
      memref.store %128, %3[%129] : memref<15xi32>
      %130 = arith.maxui %12, %12 : index
      %131 = memref.load %0[%121] : memref<13xi32>
      %132 = arith.index_cast %131 : i32 to index
      %133 = vector.broadcast %132 : index to vector<1xindex>
      %134 = arith.shrui %21, %133 : vector<1xindex>
      %135 = memref.load %1[%25] : memref<6xi8>
      %136 = memref.load %1[%29] : memref<6xi8>
      %137 = memref.load %1[%39] : memref<6xi8>
      %138 = memref.load %0[%124] : memref<13xi32>
      %139 = arith.index_cast %138 : i32 to index
      %140 = vector.broadcast %139 : index to vector<2xindex>
      %141 = memref.load %0[%126] : memref<13xi32>
      %142 = arith.index_cast %141 : i32 to index
      %143 = vector.insert %142, %140 [1] : index into vector<2xindex>
      scf.for unsigned %144 = %135 to %136 step %137 : i8 {
        %145 = arith.index_cast %134 : vector<1xindex> to vector<1xi8>
        %146 = arith.maxui %145, %145 : vector<1xi8>
        %147 = arith.index_cast %53 : vector<2xi32> to vector<2xindex>
        %148 = arith.minsi %143, %147 : vector<2xindex>
        scf.yield
      }
      %149 = arith.index_cast %72 : i32 to index
      %150 = arith.maxsi %130, %149 : index
      %151 = arith.index_cast %150 : index to i32
      %152 = arith.constant 14 : index
      memref.store %151, %3[%152] : memref<15xi32>
      %153 = arith.constant dense<3> : vector<2xi32>
      %154 = arith.cmpi slt, %47, %47 : vector<2xi32>
      %155 = arith.extui %154 : vector<2xi1> to vector<2xi32>
      %156 = arith.cmpi ugt, %72, %72 : i32
      %157 = arith.constant dense<[-1, 8]> : vector<2xi32>
      %158 = arith.constant dense<255> : vector<2xi32>
      %159 = arith.select %156, %157, %158 : vector<2xi32>
      memref.store %153, %4[%25] : memref<6xvector<2xi32>>
      memref.store %155, %4[%29] : memref<6xvector<2xi32>>
      memref.store %159, %4[%39] : memref<6xvector<2xi32>>
      gpu.return
    }
  }
}
