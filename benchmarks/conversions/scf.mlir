// RUN: mlir-opt --split-input-file --convert-scf-to-spirv %s

module attributes {
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {

func.func @copy_with_a_step(%from: memref<12xf32, #spirv.storage_class<StorageBuffer>>, %to: memref<12xf32, #spirv.storage_class<StorageBuffer>>) {
  %first = arith.constant 1 : index
  %end = arith.constant 12 : index
  %step = arith.constant 3 : index
  scf.for %i = %first to %end step %step {
    %0 = memref.load %from[%i] : memref<12xf32, #spirv.storage_class<StorageBuffer>>
    memref.store %0, %to[%i] : memref<12xf32, #spirv.storage_class<StorageBuffer>>
  }
  return
}

func.func @loop_past_the_end(%from: memref<8xf32, #spirv.storage_class<StorageBuffer>>, %to: memref<8xf32, #spirv.storage_class<StorageBuffer>>) {
  %first = arith.constant 2 : index
  %end = arith.constant 30 : index
  %step = arith.constant 4 : index
  scf.for %i = %first to %end step %step {
    %0 = memref.load %from[%i] : memref<8xf32, #spirv.storage_class<StorageBuffer>>
    memref.store %0, %to[%i] : memref<8xf32, #spirv.storage_class<StorageBuffer>>
  }
  return
}

func.func @carry_two_values(%n: index, %x: i32) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r:2 = scf.for %i = %zero to %n step %one iter_args(%a = %x, %b = %x) -> (i32, i32) {
    %sum = arith.addi %a, %b : i32
    scf.yield %b, %sum : i32, i32
  }
  return %r#1 : i32
}

func.func @unsigned_loop(%first: i32, %end: i32) -> i32 {
  %one = arith.constant 1 : i32
  %r = scf.for unsigned %i = %first to %end step %one iter_args(%a = %one) -> (i32) : i32 {
    %sum = arith.addi %a, %i : i32
    scf.yield %sum : i32
  }
  return %r : i32
}

func.func @nested_branches(%m: memref<4xf32, #spirv.storage_class<StorageBuffer>>, %c: i1, %d: i1, %x: f32) {
  %i = arith.constant 1 : index
  %j = arith.constant 3 : index
  scf.if %c {
    scf.if %d {
      memref.store %x, %m[%i] : memref<4xf32, #spirv.storage_class<StorageBuffer>>
    } else {
      memref.store %x, %m[%j] : memref<4xf32, #spirv.storage_class<StorageBuffer>>
    }
  }
  return
}

func.func @choose_a_buffer(%a: memref<4xf32, #spirv.storage_class<StorageBuffer>>, %b: memref<4xf32, #spirv.storage_class<StorageBuffer>>, %c: i1, %x: f32) {
  %i = arith.constant 2 : index
  %m = scf.if %c -> (memref<4xf32, #spirv.storage_class<StorageBuffer>>) {
    scf.yield %a : memref<4xf32, #spirv.storage_class<StorageBuffer>>
  } else {
    scf.yield %b : memref<4xf32, #spirv.storage_class<StorageBuffer>>
  }
  memref.store %x, %m[%i] : memref<4xf32, #spirv.storage_class<StorageBuffer>>
  return
}

func.func @double_until(%x: i32, %limit: i32) -> i32 {
  %two = arith.constant 2 : i32
  %r = scf.while (%a = %x) : (i32) -> i32 {
    %below = arith.cmpi slt, %a, %limit : i32
    scf.condition(%below) %a : i32
  } do {
  ^bb0(%b: i32):
    %next = arith.muli %b, %two : i32
    scf.yield %next : i32
  }
  return %r : i32
}

func.func @while_that_changes_type(%x: f32) -> i32 {
  %ten = arith.constant 10 : i32
  %one = arith.constant 1 : i32
  %r = scf.while (%a = %x) : (f32) -> i32 {
    %n = arith.fptosi %a : f32 to i32
    %below = arith.cmpi slt, %n, %ten : i32
    scf.condition(%below) %n : i32
  } do {
  ^bb0(%b: i32):
    %next = arith.addi %b, %one : i32
    %f = arith.sitofp %next : i32 to f32
    scf.yield %f : f32
  }
  return %r : i32
}

func.func @switch_on_an_index(%n: index, %a: i32, %b: i32) -> i32 {
  %r = scf.index_switch %n -> i32
  case 1 {
    scf.yield %a : i32
  }
  case 4 {
    scf.yield %b : i32
  }
  default {
    %sum = arith.addi %a, %b : i32
    scf.yield %sum : i32
  }
  return %r : i32
}

}
