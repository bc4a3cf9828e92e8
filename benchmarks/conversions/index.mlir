// RUN: mlir-opt --split-input-file --convert-index-to-spirv %s

func.func @plain_ops(%a: index, %b: index) {
  %0 = index.sub %a, %b
  %1 = index.divu %a, %b
  %2 = index.mins %a, %b
  %3 = index.shru %a, %b
  %4 = index.xor %a, %b
  return
}

func.func @rounded_down(%a: index, %b: index) -> index {
  %0 = index.floordivs %a, %b
  return %0 : index
}

func.func @rounded_up(%a: index, %b: index) -> index {
  %0 = index.ceildivu %a, %b
  return %0 : index
}

func.func @constants_and_size() {
  %0 = index.constant 3000000000
  %1 = index.bool.constant false
  %2 = index.sizeof
  return
}

func.func @compare(%a: index, %b: index) -> (i1, i1) {
  %0 = index.cmp sge(%a, %b)
  %1 = index.cmp ult(%a, %b)
  return %0, %1 : i1, i1
}

func.func @casts_to_each_width(%a: index) -> (i64, i32, i64) {
  %0 = index.casts %a : index to i64
  %1 = index.castu %a : index to i32
  %2 = index.castu %a : index to i64
  return %0, %1, %2 : i64, i32, i64
}
