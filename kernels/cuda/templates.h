#pragma once

#include <span>

namespace muricea::cuda {

struct TemplateFile {
  const char* name;
  const char* text;
};

/// This folder's .cuh files. Generated kernels include these, and nothing from a toolkit.
std::span<const TemplateFile> template_files();

}  // namespace muricea::cuda
