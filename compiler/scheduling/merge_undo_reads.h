#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Each overwrite of a Variable first saves the slices that it replaces. Where several write at the
/// same positions, as the layers of a key-value cache do, this saves them all in one instruction.
///
///     take k; overwrite k; …; take v; overwrite v   →   { take k | take v }; overwrite k; …;
///     overwrite v
void merge_undo_reads(Lowered& lowered);

}  // namespace muricea
