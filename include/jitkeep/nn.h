// Operations of neural networks.
#pragma once

#include <jitkeep/export.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

// None of these overflows for large inputs.
JITKEEP_API Tensor softmax(const Tensor& x, const Axes& axis = -1);
JITKEEP_API Tensor logsumexp(const Tensor& x);
JITKEEP_API Tensor logsumexp(const Tensor& x, const Axes& axis, bool keepdims = false);

/// How a window moves over images. Give one number, or one for rows and one for columns.
struct Sliding {
  Dims stride = {};   ///< By default 1 for a convolution, and the window's size for pooling.
  Dims padding = {};  ///< On each side; none by default.
};

/// Images are [batch, height, width, channels], and filters [height, width, channels, outputs].
/// As in every framework, the filters are not flipped. Padding is zeros.
JITKEEP_API Tensor conv2d(const Tensor& images, const Tensor& filters, const Sliding& sliding = {});

/// Padding never wins.
JITKEEP_API Tensor max_pool(const Tensor& images, const Dims& window, const Sliding& sliding = {});

/// Padding counts as zeros.
JITKEEP_API Tensor avg_pool(const Tensor& images, const Dims& window, const Sliding& sliding = {});

}  // namespace jitkeep
