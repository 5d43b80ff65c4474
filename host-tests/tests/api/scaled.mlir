module {
  func.func @main(%x: tensor<1x2x3xi32>, %gain: tensor<i32>) -> tensor<1x2x3xi32> {
    %gains = stablehlo.broadcast_in_dim %gain, dims = [] : (tensor<i32>) -> tensor<1x2x3xi32>
    %scaled = stablehlo.multiply %x, %gains : tensor<1x2x3xi32>
    return %scaled : tensor<1x2x3xi32>
  }
}
