// Modules as they are written for mlir-opt and mlir-runner. The texts are mlir-runner's.
#include <regex>
#include <thread>

#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

class UpstreamMlir : public testing::Test {
 protected:
  MlirModule module_of(const std::string& code) const { return {runtime, {.code = code}}; }

  std::string printed_by(const std::string& code) const {
    const MlirModule module = module_of(code);
    module.compile();
    testing::internal::CaptureStdout();
    module.function()();
    return std::regex_replace(testing::internal::GetCapturedStdout(), std::regex("0x[0-9a-f]+"),
                              "0x");
  }

  Runtime runtime{without_disk()};
};

TEST_F(UpstreamMlir, VectorsAreComputedAndPrinted) {
  EXPECT_EQ(printed_by(R"(
    memref.global "private" @grid : memref<2x3xf32> = dense<[[1., 2., 3.], [4., 5., 6.5]]>
    func.func @main() -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %pad = arith.constant -1.0 : f32
      %grid = memref.get_global @grid : memref<2x3xf32>
      %v = vector.transfer_read %grid[%c0, %c1], %pad : memref<2x3xf32>, vector<2x3xf32>
      vector.print %v : vector<2x3xf32>
      %zeros = arith.constant dense<0.0> : vector<2xf32>
      %rows = vector.multi_reduction <add>, %v, %zeros [1] : vector<2x3xf32> to vector<2xf32>
      vector.print %rows : vector<2xf32>
      %sums:2 = vector.scan <add>, %v, %zeros {inclusive = true, reduction_dim = 1} : vector<2x3xf32>, vector<2xf32>
      vector.print %sums#0 : vector<2x3xf32>
      %mask = vector.create_mask %c1 : vector<2xi1>
      %first = vector.mask %mask { vector.reduction <add>, %rows : vector<2xf32> into f32 } : vector<2xi1> -> f32
      vector.print %first : f32
      %halves = arith.constant dense<[-0.333, 6.0e-8]> : vector<2xf16>
      vector.print %halves : vector<2xf16>
      vector.print str "done\n"
      %status = arith.constant 0 : i32
      return %status : i32
    })"),
            "( ( 2, 3, -1 ), ( 5, 6.5, -1 ) )\n( 4, 10.5 )\n( ( 2, 5, 4 ), ( 5, 11.5, 10.5 ) )\n4\n"
            "( -0.333008, 5.96046e-08 )\ndone\n");
}

TEST_F(UpstreamMlir, TheRunnersUtilitiesPrintArraysAndTellTheTime) {
  EXPECT_EQ(printed_by(R"(
    func.func private @printMemrefI32(tensor<*xi32>)
    func.func private @printMemref0dF32(memref<f32>) attributes {llvm.emit_c_interface}
    func.func private @rtclock() -> f64
    func.func @main() {
      %cube = arith.constant dense<[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]> : tensor<2x2x2xi32>
      %any = tensor.cast %cube : tensor<2x2x2xi32> to tensor<*xi32>
      call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
      %now = call @rtclock() : () -> f64
      %long_ago = arith.constant 1.0e9 : f64
      %is_later = arith.cmpf ogt, %now, %long_ago : f64
      %one = arith.uitofp %is_later : i1 to f32
      %box = memref.alloc() : memref<f32>
      memref.store %one, %box[] : memref<f32>
      call @printMemref0dF32(%box) : (memref<f32>) -> ()
      return
    })"),
            "Unranked Memref base@ = 0x rank = 3 offset = 0 sizes = [2, 2, 2] strides = [4, 2, 1] "
            "data = \n[[[1,    2], \n  [3,    4]], \n [[5,    6], \n  [7,    8]]]\n"
            "Memref base@ = 0x rank = 0 offset = 0 sizes = [] strides = [] data = \n[1]\n");
}

TEST_F(UpstreamMlir, AModuleThatIsLoweredAlreadyRuns) {
  EXPECT_EQ(printed_by(R"(
    llvm.mlir.global internal constant @format("%ld\n\00")
    llvm.mlir.global internal @count(41 : i64) : i64
    llvm.func @printf(!llvm.ptr, ...) -> i32
    llvm.func @main() {
      %format = llvm.mlir.addressof @format : !llvm.ptr
      %count = llvm.mlir.addressof @count : !llvm.ptr
      %one = llvm.mlir.constant(1 : i64) : i64
      %old = llvm.atomicrmw add %count, %one monotonic : !llvm.ptr, i64
      %new = llvm.load %count : !llvm.ptr -> i64
      %n = llvm.call @printf(%format, %new) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i64) -> i32
      llvm.return
    })"),
            "42\n");
}

constexpr const char* kCounter = R"(
  memref.global "private" @count : memref<i64> = dense<10>
  ml_program.global private mutable @total(dense<0.0> : tensor<2xf32>) : tensor<2xf32>
  func.func private @counter() -> memref<i64> {
    %count = memref.get_global @count : memref<i64>
    return %count : memref<i64>
  }
  func.func @next() -> i64 {
    %count = call @counter() : () -> memref<i64>
    %one = arith.constant 1 : i64
    %old = memref.load %count[] : memref<i64>
    %new = arith.addi %old, %one : i64
    memref.store %new, %count[] : memref<i64>
    return %new : i64
  }
  func.func @add(%x: tensor<2xf32>) -> tensor<2xf32> {
    %old = ml_program.global_load @total : tensor<2xf32>
    %new = arith.addf %old, %x : tensor<2xf32>
    ml_program.global_store @total = %new : tensor<2xf32>
    return %new : tensor<2xf32>
  })";

TEST_F(UpstreamMlir, GlobalsBelongToOneModuleAndOutliveItsCode) {
  const MlirModule module = module_of(kCounter);
  const auto next = [](const MlirModule& of) {
    return of.function("next")().at(0).item<std::int64_t>();
  };
  EXPECT_EQ(next(module), 11);
  module.function("add")(counting({2}, 1.0F));
  runtime.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
  EXPECT_EQ(next(module), 12);
  EXPECT_THAT(floats(module.function("add")(counting({2}, 1.0F)).at(0)), ElementsAre(2, 4));
  EXPECT_EQ(next(module_of(kCounter)), 11);
  EXPECT_EQ(runtime.stats().compiles, 2U);

  const auto count_on = [&] {
    for (int call = 0; call < 5000; ++call) next(module);
  };
  {
    const std::jthread other(count_on);
    count_on();
  }
  EXPECT_EQ(next(module), 10'013);
}

TEST_F(UpstreamMlir, AGlobalCannotHoldAnAddress) {
  EXPECT_THAT(
      [&] {
        printed_by(R"(
    memref.global @kept : memref<memref<2xf32>> = uninitialized
    func.func @main() {
      %kept = memref.get_global @kept : memref<memref<2xf32>>
      %array = memref.alloc() : memref<2xf32>
      memref.store %array, %kept[] : memref<memref<2xf32>>
      return
    })");
      },
      fails_with(ErrorCode::compile_failed, "kept holds an address"));
}

TEST_F(UpstreamMlir, AWriteThroughABarePointerNeedsAWritable) {
  const MlirModule module = module_of(R"(
    func.func @main(%x: memref<1xf32>, %v: f32) {
      %index = memref.extract_aligned_pointer_as_index %x : memref<1xf32> -> index
      %number = arith.index_cast %index : index to i64
      %pointer = llvm.inttoptr %number : i64 to !llvm.ptr
      llvm.store %v, %pointer : f32, !llvm.ptr
      return
    })");
  EXPECT_THAT([&] { module.function()(counting({1}), 2.0F); },
              fails_with(ErrorCode::invalid_argument, "writes to argument 0"));
}

TEST_F(UpstreamMlir, TosaAndComplexNumbersAreLowered) {
  const MlirModule module = module_of(R"(
    func.func @rows(%x: tensor<?x2xf32>) -> tensor<?x1xf32> {
      %bias = "tosa.const"() {values = dense<[[10.0, 20.0]]> : tensor<1x2xf32>} : () -> tensor<1x2xf32>
      %y = tosa.add %x, %bias : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
      %sum = tosa.reduce_sum %y {axis = 1 : i32} : (tensor<?x2xf32>) -> tensor<?x1xf32>
      return %sum : tensor<?x1xf32>
    }
    func.func @length(%x: f64, %y: f64) -> f64 {
      %z = complex.create %x, %y : complex<f64>
      %length = complex.abs %z : complex<f64>
      return %length : f64
    })");
  EXPECT_THAT(floats(module.function("rows")(counting({3, 2})).at(0)), ElementsAre(31, 35, 39));
  EXPECT_DOUBLE_EQ(module.function("length")(3.0, 4.0).at(0).item<double>(), 5);
}

TEST_F(UpstreamMlir, AVariableOfTosasKeepsItsValue) {
  const MlirModule module = module_of(R"(
    tosa.variable @total = dense<1.0> : tensor<2xf32>
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %old = tosa.variable_read @total : tensor<2xf32>
      %new = tosa.add %old, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      tosa.variable_write @total, %new : tensor<2xf32>
      return %old : tensor<2xf32>
    })");
  EXPECT_THAT(floats(module.function()(counting({2})).at(0)), ElementsAre(1, 1));
  EXPECT_THAT(floats(module.function()(counting({2})).at(0)), ElementsAre(1, 2));
}

TEST_F(UpstreamMlir, ArraysOfUnknownRankAreComparedAndCopied) {
  const MlirModule module = module_of(R"(
    func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}
    func.func @main(%x: memref<?x2xf32>, %y: memref<?x2xf32>) -> i64 {
      %from = memref.cast %x : memref<?x2xf32> to memref<*xf32>
      %to = memref.cast %y : memref<?x2xf32> to memref<*xf32>
      %differences = call @verifyMemRefF32(%to, %from) : (memref<*xf32>, memref<*xf32>) -> i64
      call @copy(%from, %to) : (memref<*xf32>, memref<*xf32>) -> ()
      return %differences : i64
    }
    func.func private @copy(%from: memref<*xf32>, %to: memref<*xf32>) {
      memref.copy %from, %to : memref<*xf32> to memref<*xf32>
      return
    })");
  std::vector<float> y(4);
  EXPECT_EQ(module.function()(counting({2, 2}), Writable(y, {2, 2})).at(0).item<std::int64_t>(), 3);
  EXPECT_THAT(y, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT([&] { module.function()(counting({3, 2}), Writable(y, {2, 2})); },
              fails_with(ErrorCode::invalid_argument, "shapes differ"));
}

TEST_F(UpstreamMlir, TilesMayHaveADynamicSize) {
  const MlirModule module = module_of(R"(
    func.func @main(%x: tensor<2x3xf32>, %tile: index) -> (tensor<?x2x?xf32>, tensor<2x3xf32>) {
      %pad = arith.constant -1.0 : f32
      %c3 = arith.constant 3 : index
      %tiles = arith.ceildivui %c3, %tile : index
      %empty = tensor.empty(%tiles, %tile) : tensor<?x2x?xf32>
      %packed = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1]
          inner_tiles = [%tile] into %empty : tensor<2x3xf32> -> tensor<?x2x?xf32>
      %plain = tensor.empty() : tensor<2x3xf32>
      %back = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1]
          inner_tiles = [%tile] into %plain : tensor<?x2x?xf32> -> tensor<2x3xf32>
      return %packed, %back : tensor<?x2x?xf32>, tensor<2x3xf32>
    })");
  const std::vector<Array> results = module.function()(counting({2, 3}), 2);
  EXPECT_THAT(floats(results.at(0)), ElementsAre(0, 1, 3, 4, 2, -1, 5, -1));
  EXPECT_THAT(floats(results.at(1)), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(UpstreamMlir, AResultMayBeAViewAndStaysOne) {
  const MlirModule module = module_of(R"(
    func.func @tail(%x: memref<4xf32>) -> memref<2xf32, strided<[1], offset: 2>> {
      %tail = memref.subview %x[2] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1], offset: 2>>
      return %tail : memref<2xf32, strided<[1], offset: 2>>
    }
    func.func @fill_tail(%x: memref<4xf32>, %v: f32) {
      %tail = call @tail(%x) : (memref<4xf32>) -> memref<2xf32, strided<[1], offset: 2>>
      linalg.fill ins(%v : f32) outs(%tail : memref<2xf32, strided<[1], offset: 2>>)
      return
    })");
  EXPECT_THAT(floats(module.function("tail")(counting({4})).at(0)), ElementsAre(2, 3));
  std::vector<float> x(4);
  module.function("fill_tail")(Writable(x, {4}), 7.0F);
  EXPECT_THAT(x, ElementsAre(0, 0, 7, 7));
}

}  // namespace
}  // namespace jitkeep::test
