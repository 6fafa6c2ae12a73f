#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Tests leave the user's kernel cache alone, and choose their own placements.
  setenv("MURICEA_CACHE_DIR", (testing::TempDir() + "/muricea-test-cache").c_str(), /*replace=*/0);
  unsetenv("MURICEA_PLACEMENT");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
