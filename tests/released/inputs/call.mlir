func.func private @halve(%x: i8, %n: i8) -> i8 {
  %r = arith.shrui %x, %n : i8
  return %r : i8
}
func.func @halvings(%x: i8, %n: i8) -> i8 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x) -> i8 {
    %h = func.call @halve(%a, %n) : (i8, i8) -> i8
    scf.yield %h : i8
  }
  return %r : i8
}
