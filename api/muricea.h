// Muricea: build a graph of tensor expressions, and run it on CUDA or on the CPU.
#pragma once

// IWYU pragma: begin_exports
#include "muricea/api/devices.h"
#include "muricea/api/machine.h"
#include "muricea/api/options.h"
#include "muricea/core/error.h"
#include "muricea/core/tensor.h"
#include "muricea/graph/expr.h"
#include "muricea/graph/graph.h"
#include "muricea/io/named_tensors.h"
#include "muricea/io/npy.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/custom.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
// IWYU pragma: end_exports
