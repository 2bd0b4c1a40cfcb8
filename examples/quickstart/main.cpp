#include <iostream>
#include <vector>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

int main() try {
  const auto softmax = jk::jit("softmax", [](const jk::Tensor& x) {
    const jk::Tensor e = jk::exp(x - jk::max(x, /*axis=*/1, /*keepdims=*/true));
    return e / jk::sum(e, /*axis=*/1, /*keepdims=*/true);
  });

  for (const std::size_t columns : {2, 4, 2}) {
    const std::vector<float> scores(3 * columns, 1.0F);
    const jk::Array shares = softmax(jk::Array::view(scores, {3, columns}));
    std::cout << to_string(shares.shape()) << " starts with " << shares.values<float>()[0] << '\n';
  }

  const jk::Stats stats = jk::stats();
  std::cout << "compiles: " << stats.compiles << ", memory hits: " << stats.memory_hits
            << ", disk hits: " << stats.disk_hits << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
