// RUN: mlir-opt --split-input-file --convert-ub-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Int16, Float64], []>, #spirv.resource_limits<>>
} {

func.func @unused_poison() {
  %0 = ub.poison : i16
  %1 = ub.poison : index
  %2 = ub.poison : vector<3xf64>
  return
}

func.func @fill_a_poison_vector(%a: f32, %b: f32) -> vector<2xf32> {
  %0 = ub.poison : vector<2xf32>
  %1 = vector.insert %a, %0[0] : f32 into vector<2xf32>
  %2 = vector.insert %b, %1[1] : f32 into vector<2xf32>
  return %2 : vector<2xf32>
}

func.func @poison_on_one_side(%c: i1, %a: i32) -> i32 {
  %0 = ub.poison : i32
  %1 = arith.select %c, %a, %0 : i32
  return %1 : i32
}

func.func @unreachable_branch(%c: i1, %a: i32) -> i32 {
  cf.cond_br %c, ^never, ^always
^never:
  ub.unreachable
^always:
  return %a : i32
}

}
