spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, Int16, Float64, GroupNonUniformArithmetic], []> {
  spirv.SpecConstant @size spec_id(3) = -2 : si16
  spirv.SpecConstant @one = 1 : i32
  spirv.SpecConstant @flag = true
  spirv.SpecConstantComposite @pair (@one, @one) : vector<2xi32>
  spirv.GlobalVariable @data bind(0, 1) {aliased, non_writable} : !spirv.ptr<!spirv.struct<(!spirv.rtarray<f32, stride=4> [0, Coherent])>, StorageBuffer>
  spirv.GlobalVariable @id built_in("GlobalInvocationId") : !spirv.ptr<vector<3xi32>, Input>
  spirv.GlobalVariable @counter : !spirv.ptr<i32, Workgroup>
  spirv.func @main() "None" {
    %one = spirv.Constant 1 : i32
    %floats = spirv.Constant dense<[1.0, 2.5]> : vector<2xf32>
    %table = spirv.Constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi32> : !spirv.array<2 x !spirv.array<2 x i32>>
    %wide = spirv.Constant [dense<0.1> : vector<2xf64>] : !spirv.array<1 x vector<2xf64>>
    %special = spirv.mlir.referenceof @one : i32
    %two = spirv.SpecConstantOperation wraps "spirv.IAdd"(%special, %one) : (i32, i32) -> i32
    %counter = spirv.mlir.addressof @counter : !spirv.ptr<i32, Workgroup>
    %local = spirv.Variable : !spirv.ptr<i32, Function>
    %corner = spirv.CompositeExtract %table[1 : i32, 1 : i32] : !spirv.array<2 x !spirv.array<2 x i32>>
    %tenth = spirv.CompositeExtract %wide[0 : i32, 1 : i32] : !spirv.array<1 x vector<2xf64>>
    %mixed = "spirv.VectorShuffle"(%floats, %floats) {components = [3 : i32, -1 : i32]} : (vector<2xf32>, vector<2xf32>) -> vector<2xf32>
    %sine = spirv.GL.Sin %mixed : vector<2xf32>
    %sum = spirv.FAdd %sine, %floats {no_contraction} : vector<2xf32>
    %old = "spirv.AtomicCompareExchange"(%counter, %two, %corner) {memory_scope = #spirv.scope<Workgroup>, equal_semantics = #spirv.memory_semantics<Acquire|WorkgroupMemory>, unequal_semantics = #spirv.memory_semantics<None>} : (!spirv.ptr<i32, Workgroup>, i32, i32) -> i32
    %all = "spirv.GroupNonUniformIAdd"(%old) {execution_scope = #spirv.scope<Subgroup>, group_operation = #spirv.group_operation<InclusiveScan>} : (i32) -> i32
    spirv.ControlBarrier <Workgroup>, <Device>, <AcquireRelease|UniformMemory>
    spirv.CopyMemory "Function" %local, "Workgroup" %counter ["Aligned", 4] : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @id
  spirv.ExecutionMode @main "LocalSize", 4, 1, 1
}
