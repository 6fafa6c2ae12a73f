// Attention and whole language models in bf16. bench/models.py has the same workloads in PyTorch.
#pragma once

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// Causal attention of [4, 16, 4096, 128], and the same with its gradients.
Workload attention_fwd();
Workload attention_bwd();

/// A linear layer with a bias and GELU: with all sides 4096, and the first of a GPT-2 block's MLP.
Workload gelu_layer_4096();
Workload gelu_layer_gpt2();

/// A Llama with a billion parameters reads 1,024 tokens, and fills its cache of keys and values.
Workload llm_prefill_1b();

/// The same model, and one of 135 million parameters, generate a token after 1,023 others. The
/// variants with quantised weights and with a batch of 8 have no peer.
std::vector<Workload> llm_decodes();

/// A step of AdamW for GPT-2 on 8 × 1,024 tokens, with f32 parameters.
Workload gpt2_step();

}  // namespace bench
