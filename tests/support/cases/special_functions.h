// Reference definitions of the special functions that the standard library lacks.
#pragma once

#include "muricea/tests/support/reference.h"

namespace reference {

Real erfinv(Real x);
Real digamma(Real x);
Real trigamma(Real x);

}  // namespace reference
