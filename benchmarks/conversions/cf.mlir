// RUN: mlir-opt --split-input-file --convert-cf-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [], []>, #spirv.resource_limits<>>
} {

func.func @count_to_a_constant() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.constant 24 : i32
  cf.br ^test(%zero : i32)
^test(%n: i32):
  %more = arith.cmpi slt, %n, %last : i32
  cf.cond_br %more, ^step, ^done
^step:
  %next = arith.addi %n, %one : i32
  cf.br ^test(%next : i32)
^done:
  return
}

func.func @choose(%c: i1, %a: f32, %b: f32) -> f32 {
  cf.cond_br %c weights([3, 1]), ^first, ^second
^first:
  cf.br ^join(%a : f32)
^second:
  cf.br ^join(%b : f32)
^join(%r: f32):
  return %r : f32
}

func.func @forward_a_narrow_vector(%a: vector<2xi16>) -> vector<2xi16> {
  cf.br ^next(%a : vector<2xi16>)
^next(%b: vector<2xi16>):
  return %b : vector<2xi16>
}

}
