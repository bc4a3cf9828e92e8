// For reviewing.md: the patch breaks the first function, and the second is wrong with or without it.

func.func @greater(%a: i32, %b: i32) -> i32 {
  %greater = arith.maxui %a, %b : i32
  return %greater : i32
}

func.func @remainder(%a: i32, %b: i32) -> i32 {
  %remainder = arith.remsi %a, %b : i32
  return %remainder : i32
}
