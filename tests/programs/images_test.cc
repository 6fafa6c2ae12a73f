#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <fstream>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes grey_levels(const std::filesystem::path& path) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  if (png_image_begin_read_from_file(&png, path.c_str()) == 0) return {};
  png.format = PNG_FORMAT_GRAY;
  Bytes levels(PNG_IMAGE_SIZE(png));
  png_image_finish_read(&png, nullptr, levels.data(), 0, nullptr);
  return levels;
}

// Its image is 16 x 8, black on the left and white on the right.
class ImageStats : public testing::Test {
 protected:
  void SetUp() override {
    Bytes levels(std::size_t{16} * 8);
    for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = i % 16 < 8 ? 0 : 255;
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    png.width = 16;
    png.height = 8;
    ASSERT_NE(
        png_image_write_to_file(&png, (folder / "step.png").c_str(), 0, levels.data(), 0, nullptr),
        0);

    tjhandle jpeg = tj3Init(TJINIT_COMPRESS);
    tj3Set(jpeg, TJPARAM_QUALITY, 100);
    tj3Set(jpeg, TJPARAM_SUBSAMP, TJSAMP_GRAY);
    unsigned char* bytes = nullptr;
    std::size_t size = 0;
    ASSERT_EQ(tj3Compress8(jpeg, levels.data(), 16, 0, 8, TJPF_GRAY, &bytes, &size), 0);
    std::ofstream(folder / "step.jpg", std::ios::binary) << std::string(bytes, bytes + size);
    tj3Free(bytes);
    tj3Destroy(jpeg);
  }

  Outcome run(const std::string& flags, const std::string& before = "") const {
    return shell(before + "\"$root/examples/image_stats\" " + flags, folder);
  }

  std::filesystem::path folder = scratch_folder();
};

TEST_F(ImageStats, MeasuresAStepInEitherFormat) {
  for (const std::string file : {"step.png", "step.jpg"}) {
    const Outcome outcome = run("--edges e.png --blurred b.png --image " + file);
    EXPECT_TRUE(ends_with_status(outcome, 0, "16 x 8 pixels, in rows of 64 bytes"));
    EXPECT_TRUE(contains(outcome.output, "green: mean 127.50\n█" + std::string(62, ' ') + "█\n"));
    // The blurred step is 0, 1, 5, 11, 15 and 16 sixteenths of 255.
    const Bytes blurred = grey_levels(folder / "b.png");
    const Bytes edges = grey_levels(folder / "e.png");
    ASSERT_EQ(blurred.size() + edges.size(), 2 * 16 * 8);
    EXPECT_EQ(Bytes(&blurred[5], &blurred[11]), (Bytes{0, 16, 80, 175, 239, 255}));
    EXPECT_EQ(Bytes(&edges[4], &edges[12]), (Bytes{0, 16, 80, 159, 159, 80, 16, 0}));
  }
  EXPECT_TRUE(ends_with_status(run(""), 0, "650 x 480 pixels, in rows of 1984 bytes"));
}

TEST_F(ImageStats, SaysWhatIsWrongWithAFile) {
  EXPECT_TRUE(ends_with_status(run("--image none.png"), 1, "cannot read none.png: No such file"));
  EXPECT_TRUE(
      ends_with_status(run("--image text", "echo hello >text; "), 1, "neither a PNG nor a JPEG"));
  EXPECT_TRUE(
      ends_with_status(run("--image cut", "head -c 50 step.png >cut; "), 1, "cannot read cut: "));
  EXPECT_TRUE(
      ends_with_status(run("--image cut", "head -c -4 step.jpg >cut; "), 1, "cannot read cut: "));
  EXPECT_TRUE(
      ends_with_status(run("--edges none/e.png"), 1, "cannot write none/e.png: No such file"));
}

TEST(ReactionDiffusion, GrowsAPatternInOneLoop) {
  const std::filesystem::path folder = scratch_folder();
  const auto lit_after = [&](const std::string& steps) {
    const Outcome outcome = shell(
        "\"$root/examples/reaction_diffusion\" --size 128 --explain --steps " + steps, folder);
    EXPECT_TRUE(ends_with_status(outcome, 0, "loop, 4 steps a pass"));
    const Bytes levels = grey_levels(folder / "reaction_diffusion.png");
    EXPECT_EQ(levels.size(), 128 * 128);
    return std::ranges::count_if(levels, [](int level) { return level > 100; });
  };
  EXPECT_GT(lit_after("3000"), 5 * lit_after("4") + 1000);
  EXPECT_TRUE(ends_with_status(shell("examples/reaction_diffusion --size 64 --steps 99 --kill 50"),
                               1, "blew up"));
}

}  // namespace
}  // namespace muricea::test
