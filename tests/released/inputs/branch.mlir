func.func @branch(%m: memref<4xi4, #spirv.storage_class<StorageBuffer>>, %v: vector<2xi4>, %i: index, %p: i1) {
  cf.cond_br %p, ^store, ^end
^store:
  vector.store %v, %m[%i] : memref<4xi4, #spirv.storage_class<StorageBuffer>>, vector<2xi4>
  cf.br ^end
^end:
  return
}
