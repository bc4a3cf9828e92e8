func.func private @last(%n: index, %x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> i32 {
    %d = arith.addi %a, %a : i32
    scf.yield %d : i32
  }
  return %r : i32
}
func.func @twice(%n: index, %x: i32) -> i32 {
  %r = func.call @last(%n, %x) : (index, i32) -> i32
  return %r : i32
}
