// Modules that users write in MLIR.
#include <fmt/core.h>

#include <array>

#include "helpers/arrays.h"
#include "support/files/temporary_directory.h"
#include "support/system/machine.h"

namespace jitkeep::test {
namespace {

constexpr const char* kModule = R"mlir(
func.func @product(%a: tensor<?x?xf32>, %b: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %c = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x2xf32>) outs(%start : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %c : tensor<?x2xf32>
}

func.func @kernel(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %v = memref.load %x[%i] : memref<?xf32>
    %scaled = arith.mulf %a, %v : f32
    func.call @put(%scaled, %y, %i) : (f32, memref<?xf32>, index) -> ()
  }
  return
}

func.func private @put(%v: f32, %y: memref<?xf32>, %i: index) {
  %view = memref.cast %y : memref<?xf32> to memref<?xf32, strided<[?], offset: ?>>
  memref.store %v, %view[%i] : memref<?xf32, strided<[?], offset: ?>>
  return
}

func.func @add_in_place(%a: tensor<?xi64>, %b: tensor<?xi64>) -> tensor<?xi64> {
  %sum = linalg.add ins(%a, %b : tensor<?xi64>, tensor<?xi64>) outs(%a : tensor<?xi64>) -> tensor<?xi64>
  return %sum : tensor<?xi64>
}

func.func @pick(%x: tensor<4xf64>, %i: index, %flag: i1, %n: i32) -> (f64, i1, i32, tensor<2xf64>, tensor<4xf64>) {
  %v = tensor.extract %x[%i] : tensor<4xf64>
  %odd = tensor.extract_slice %x[1] [2] [2] : tensor<4xf64> to tensor<2xf64>
  return %v, %flag, %n, %odd, %x : f64, i1, i32, tensor<2xf64>, tensor<4xf64>
}

func.func @exp(%x: f64) -> f64 {
  %y = math.exp %x : f64
  return %y : f64
}

func.func @halves(%x: tensor<4xf16>) { return }
)mlir";

class Mlir : public testing::Test {
 protected:
  MlirFunction only_function(const std::string& code) const {
    return MlirModule(runtime, {.code = code}).function();
  }

  Runtime runtime{without_disk()};
  MlirModule module{runtime, {.name = "all.mlir", .code = kModule}};
};

TEST_F(Mlir, OneCompileServesEveryFunctionShapeAndLayout) {
  const MlirFunction product = module.function("product");
  const Array b = counting({3, 2});
  EXPECT_THAT(floats(product(counting({2, 3}), b).at(0)), ElementsAre(10, 13, 28, 40));
  EXPECT_THAT(floats(product(Array::view(b.values<float>(), {2, 3}, {1, 2}), b).at(0)),
              ElementsAre(20, 26, 26, 35));
  EXPECT_EQ(product(counting({0, 3}), b).at(0).shape(), Shape(0, 2));
  EXPECT_EQ(product.apply(std::array{counting({500, 3}), b}).at(0).shape(), Shape(500, 2));
  EXPECT_DOUBLE_EQ(module.function("exp")(1).at(0).item<double>(), std::exp(1.0));
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Mlir, NumbersAndViewsComeBackAsArrays) {
  const std::vector<Array> results =
      module.function("pick")(counting<double>({4}, 5), 2, true, Array::scalar(-7));
  ASSERT_EQ(results.size(), 5U);
  EXPECT_EQ(results[0].item<double>(), 7);
  EXPECT_TRUE(results[1].item<bool>());
  EXPECT_EQ(results[2].item<int>(), -7);
  EXPECT_THAT(results[3].to_vector<double>(), ElementsAre(6, 8));
  EXPECT_THAT(results[4].to_vector<double>(), ElementsAre(5, 6, 7, 8));
}

TEST_F(Mlir, OnlyAWritableIsEverWrittenTo) {
  std::vector<float> y(3);
  const MlirFunction kernel = module.function("kernel");
  EXPECT_THAT(kernel(2.0F, counting({3}), Writable(y, {3})), testing::IsEmpty());
  EXPECT_THAT(y, ElementsAre(0, 2, 4));
  EXPECT_THAT([&] { kernel(2.0F, counting({3}), counting({3})); },
              fails_with(ErrorCode::invalid_argument, "writes to argument 2", "Writable"));

  const Array a = counting<std::int64_t>({3});
  EXPECT_THAT(module.function("add_in_place")(a, a).at(0).to_vector<std::int64_t>(),
              ElementsAre(0, 2, 4));
  EXPECT_THAT(a.to_vector<std::int64_t>(), ElementsAre(0, 1, 2));
}

TEST_F(Mlir, ArgumentsThatDoNotFitTheFunctionAreErrors) {
  const MlirFunction product = module.function("product");
  const MlirFunction pick = module.function("pick");
  const Array x = counting<double>({4});
  EXPECT_THAT([&] { product(x); }, fails_with(ErrorCode::invalid_argument, "product in all.mlir",
                                              "2 arguments (f32[?, ?]; f32[?, 2]), not 1"));
  EXPECT_THAT([&] { product(x, x); },
              fails_with(ErrorCode::wrong_dtype, "argument 0 must be f32[?, ?], not f64[4]"));
  EXPECT_THAT([&] { product(counting({3}), x); },
              fails_with(ErrorCode::shape_mismatch, "not f32[3]"));
  EXPECT_THAT([&] { product(counting({3, 3}), counting({3, 3})); },
              fails_with(ErrorCode::shape_mismatch, "argument 1"));
  EXPECT_THAT([&] { product(1.0F, x); },
              fails_with(ErrorCode::invalid_argument, "not the floating-point 1"));
  EXPECT_THAT([&] { module.function("kernel")(1e300, x, x); },
              fails_with(ErrorCode::wrong_dtype, "a number of f32"));
  EXPECT_THAT([&] { pick(x, 0.5, true, 1); },
              fails_with(ErrorCode::wrong_dtype, "a number of i64"));
  EXPECT_THAT([&] { pick(x, 0, true, 1LL << 40); },
              fails_with(ErrorCode::wrong_dtype, "argument 3"));
  EXPECT_THAT([&] { module.function("halves")(x); },
              fails_with(ErrorCode::invalid_argument, "tensor<4xf16>"));
  EXPECT_THAT([&] { module.function("put")(); },
              fails_with(ErrorCode::invalid_argument, "no public function put", "product"));
  EXPECT_THAT([&] { module.function()(); }, fails_with(ErrorCode::invalid_argument, "name one of"));
}

TEST_F(Mlir, ArgumentsThatDoNotFitEachOtherAreErrorsToo) {
  std::vector<float> y(2);
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::invalid_argument, words...);
  };
  EXPECT_THAT([&] { module.function("product")(counting({2, 100'000}), counting({3, 2})); },
              refused("line 8: linalg.matmul: axis 1 of operand 0 and axis 0 of operand 1 differ"));
  EXPECT_THAT([&] { module.function("kernel")(1.0F, counting({100'000}), Writable(y, {2})); },
              refused("memref.store", "out-of-bounds"));
  EXPECT_THAT([&] { module.function("pick")(counting<double>({4}), -1, true, 1); },
              refused("tensor.extract"));
  for (const auto& [a, b] : {std::pair(3, 4), std::pair(4, 3), std::pair(0, 3), std::pair(3, 0)}) {
    EXPECT_THAT(([&, a = a, b = b] {
                  module.function("add_in_place")(counting<std::int64_t>({a}),
                                                  counting<std::int64_t>({b}));
                }),
                refused("linalg.add"))
        << a << b;
  }
  EXPECT_EQ(module.function("exp")(0.0).at(0).item<double>(), 1);
}

TEST_F(Mlir, TheWholeMathDialectLinks) {
  std::string body;
  for (const char* name :
       {"absf",  "acos", "acosh", "asin",  "asinh", "atan",  "atanh",     "cbrt",
        "ceil",  "cos",  "cosh",  "erf",   "erfc",  "exp",   "exp2",      "expm1",
        "floor", "log",  "log10", "log1p", "log2",  "round", "roundeven", "rsqrt",
        "sin",   "sinh", "sqrt",  "tan",   "tanh",  "trunc"}) {
    for (const char* type : {"f32", "f64"}) {
      body += fmt::format(
          "func.func @{0}_{1}(%x: tensor<?x{1}>) -> tensor<?x{1}> {{\n"
          "  %y = math.{0} %x : tensor<?x{1}>\n  return %y : tensor<?x{1}>\n}}\n",
          name, type);
    }
  }
  body += R"(func.func @mixed(%x: f32, %n: i32) -> (f32, f32, f32, f32, i32, i32) {
    %a = math.powf %x, %x : f32
    %b = math.fpowi %x, %n : f32, i32
    %c = math.atan2 %x, %x : f32
    %d = arith.remf %a, %x : f32
    %e = math.ipowi %n, %n : i32
    %f = arith.ceildivsi %e, %n : i32
    return %a, %b, %c, %d, %e, %f : f32, f32, f32, f32, i32, i32
  })";
  const MlirModule math(runtime, {.code = body});
  EXPECT_FLOAT_EQ(floats(math.function("erf_f32")(counting({2})).at(0)).at(1), std::erf(1.0F));
  EXPECT_EQ(math.function("log1p_f64")(Array::copy_of({1e-20}, {1})).at(0).item<double>(), 1e-20);
  const std::vector<Array> mixed = math.function("mixed")(2.0F, 3);
  EXPECT_EQ(mixed.at(1).item<float>(), 8);
  EXPECT_EQ(mixed.at(5).item<int>(), 9);
  EXPECT_EQ(math.compile("x86-64").origin, Origin::compiled);
}

TEST_F(Mlir, LoopsCarryTensorsThatGrow) {
  const MlirFunction doubling = only_function(R"(
    func.func @main(%x: tensor<?xf32>, %rounds: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %y = scf.for %i = %c0 to %rounds step %c1 iter_args(%v = %x) -> tensor<?xf32> {
        %longer = tensor.concat dim(0) %v, %table : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
        %twice = arith.addf %longer, %longer : tensor<?xf32>
        scf.yield %twice : tensor<?xf32>
      }
      return %y : tensor<?xf32>
    })");
  EXPECT_THAT(floats(doubling(counting({1}, 3.0F), 2).at(0)), ElementsAre(12, 4, 8, 2, 4));
  EXPECT_THAT(floats(doubling(counting({0}), 1).at(0)), ElementsAre(2, 4));
}

TEST_F(Mlir, CopiesThatOnlyLoweringMakesAreCheckedToo) {
  const MlirFunction stack = only_function(R"(
    func.func @stack(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %c = tensor.concat dim(0) %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %c : tensor<?x?xf32>
    })");
  EXPECT_THAT(floats(stack(counting({1, 2}), counting({1, 2})).at(0)), ElementsAre(0, 1, 0, 1));
  for (const int width : {1, 100'000}) {
    EXPECT_THAT([&] { stack(counting({1, 2}), counting({1, width})); },
                fails_with(ErrorCode::invalid_argument, "line 3"));
  }
}

TEST_F(Mlir, ReshapesAndAllocationsAreCheckedAgainstTheirElements) {
  const MlirModule shapes(runtime, {.code = R"(
    func.func @expand(%x: tensor<?x2xf32>, %a: index, %b: index) -> tensor<?x?x2xf32> {
      %y = tensor.expand_shape %x [[0, 1], [2]] output_shape [%a, %b, 2] : tensor<?x2xf32> into tensor<?x?x2xf32>
      %z = arith.negf %y : tensor<?x?x2xf32>
      return %z : tensor<?x?x2xf32>
    }
    func.func @reshape(%x: tensor<?xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
      %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }
    func.func @square(%n: index) -> tensor<?x?xf32> {
      %one = arith.constant 1.0 : f32
      %y = tensor.splat %one[%n, %n] : tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    })"});
  const auto refused = [](const char* words) {
    return fails_with(ErrorCode::invalid_argument, words);
  };
  const Array expanded = shapes.function("expand")(counting({6, 2}, -11.0F), 3, 2).at(0);
  EXPECT_EQ(expanded.shape(), Shape(3, 2, 2));
  EXPECT_THAT(floats(expanded), ElementsAre(11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0));
  EXPECT_THAT([&] { shapes.function("expand")(counting({6, 2}), 3, 100'000); },
              refused("number of elements"));
  const Array shape = Array::copy_of<std::int64_t>({2, 3}, {2});
  EXPECT_EQ(shapes.function("reshape")(counting({6}), shape).at(0).shape(), Shape(2, 3));
  EXPECT_THAT([&] { shapes.function("reshape")(counting({2}), shape); },
              refused("number of elements"));
  EXPECT_THAT([&] { shapes.function("square")(1LL << 31); }, refused("too large"));
}

TEST_F(Mlir, TakesWhatExportersWrite) {
  const MlirFunction exported = only_function(R"(module { module @model {
    ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
    func.func private @sqrtf(f32) -> f32 attributes {llvm.emit_c_interface}
    func.func @forward(%x: tensor<2x2xf32>, %s: f32) -> (tensor<2x1x1x2xf32>, f32) attributes {llvm.emit_c_interface} {
      %soft = linalg.softmax dimension(1) ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
      %empty = tensor.empty() : tensor<2x1x1x2xf32>
      %packed = linalg.pack %soft inner_dims_pos = [0, 1] inner_tiles = [1, 2] into %empty : tensor<2x2xf32> -> tensor<2x1x1x2xf32>
      %root = call @sqrtf(%s) : (f32) -> f32
      %half = arith.truncf %root : f32 to bf16
      %twice = arith.addf %half, %half : bf16
      %wide = arith.extf %twice : bf16 to f32
      return %packed, %wide : tensor<2x1x1x2xf32>, f32
    }}})");
  const std::vector<Array> results =
      exported(Array::copy_of({3.0F, 3.0F, 0.0F, 200.0F}, {2, 2}), 2.0F);
  EXPECT_THAT(floats(results.at(0)), ElementsAre(0.5F, 0.5F, 0, 1));
  EXPECT_EQ(results.at(1).item<float>(), 2.828125F);
}

TEST_F(Mlir, WhatAModuleLeavesAllocatedIsFreedEvenIfACheckFails) {
  const MlirFunction leaky = only_function(R"(
    func.func @leaky(%n: index, %fine: i1) -> memref<?xi32> {
      %c0 = arith.constant 0 : index
      %one = arith.constant 1 : i32
      %kept = memref.alloc(%n) : memref<?xi32>
      %freed = memref.alloc(%n) : memref<?xi32>
      linalg.fill ins(%one : i32) outs(%freed : memref<?xi32>)
      memref.copy %freed, %kept : memref<?xi32> to memref<?xi32>
      memref.dealloc %freed : memref<?xi32>
      cf.assert %fine, "not fine"
      return %kept : memref<?xi32>
    })");
  EXPECT_THAT(leaky(2, true).at(0).to_vector<int>(), ElementsAre(1, 1));
  const std::size_t before = heap_usage().used;
  for (int round = 0; round < 100; ++round) {
    leaky(10'000, true);
    EXPECT_THAT([&] { leaky(10'000, false); },
                fails_with(ErrorCode::invalid_argument, "line 10: not fine"));
  }
  EXPECT_LT(heap_usage().used, before + 100'000);
  EXPECT_THAT([&] { leaky(-100, true); },
              fails_with(ErrorCode::invalid_argument, "negative length"));
}

TEST_F(Mlir, ABadModuleGivesMlirsDiagnosticsOrTheCause) {
  const auto refusal_of = [&](const std::string& code) {
    return [&, code] { only_function(code)(); };
  };
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::compile_failed, words...);
  };
  EXPECT_THAT(refusal_of("func.func @f() {\n  %x = arith.addf %y, %y : f32\n  return\n}"),
              refused("module.mlir:2:19", "undeclared SSA value", "arith.addf %y"));
  EXPECT_THAT(
      refusal_of(
          "func.func @f(%x: memref<2xf32>) {\n"
          "linalg.softmax dimension(0) ins(%x : memref<2xf32>) outs(%x : memref<2xf32>)\nreturn }"),
      refused("module.mlir:2:", "cannot lower this linalg.softmax"));
  EXPECT_THAT(refusal_of("module {}"), refused("no public func.func"));
  EXPECT_THAT(
      refusal_of("func.func private @fopen()\nfunc.func @f() { call @fopen() : () -> ()\nreturn }"),
      refused("cannot import fopen"));
  for (const auto& [dialect, code] :
       {std::pair("gpu", "func.func @f() { gpu.barrier\nreturn }"),
        std::pair("stablehlo", "func.func @f() { \"stablehlo.op\"() : () -> ()\nreturn }"),
        std::pair("torch", "func.func @f(%x: !torch.int) { return }"),
        std::pair("sparse_tensor", R"(func.func @f(%x: tensor<2xf32,
                     #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>) { return })")}) {
    EXPECT_THAT(refusal_of(code), refused(fmt::format("the dialect {} is not supported", dialect),
                                          "linalg, llvm, math"));
  }
  EXPECT_THAT(refusal_of(" \n"), fails_with(ErrorCode::invalid_argument, "module.mlir is empty"));
  EXPECT_THAT([] { MlirSource::from_file("absent.mlir"); },
              fails_with(ErrorCode::system, "absent.mlir"));
  EXPECT_THAT([&] { module.compile("sm_90"); },
              fails_with(ErrorCode::invalid_argument, "x86-64-v4"));
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST_F(Mlir, ComesFromDiskUnderAnyName) {
  const TemporaryDirectory cache;
  const Provenance first =
      MlirModule(Runtime({.directory = cache.path()}), {.code = kModule}).compile();
  const Runtime second({.directory = cache.path()});
  const MlirModule renamed(second, {.name = "other.mlir", .code = kModule});
  EXPECT_EQ(renamed.function("exp")(0.0).at(0).item<double>(), 1);
  EXPECT_EQ(renamed.compile().digest, first.digest);
  EXPECT_EQ(second.stats().disk_hits, 1U);
  EXPECT_EQ(second.stats().workers_started, 0U);
}

}  // namespace
}  // namespace jitkeep::test
