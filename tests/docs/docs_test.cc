// The manual is true to the code. Its C++ is compiled by the targets that this test depends on.
#include <algorithm>
#include <cctype>
#include <regex>
#include <set>
#include <sstream>
#include <utility>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

namespace fs = std::filesystem;

// Links lead anywhere in the tree, so the pages are read where they lie.
fs::path checkout() { return fs::canonical("docs/api.md").parent_path().parent_path(); }

/// The first group of each match.
Strings matches(const std::string& text, const std::string& pattern) {
  const std::regex wanted(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), wanted, 1), {}};
}

Strings pieces(const std::string& text, char separator) {
  Strings all;
  std::istringstream in(text);
  for (std::string piece; std::getline(in, piece, separator);) all.push_back(piece);
  return all;
}

Outcome run_page(const std::string& page) {
  return shell("$root/tests/docs/pages docs/" + page + ".md", scratch_folder());
}

TEST(Manual, TheTutorialPrintsWhatItShows) {
  const Outcome outcome = run_page("tutorial");
  const Strings shown = matches(read_file("docs/tutorial.md"), "```text\n([^`]*)```");
  EXPECT_FALSE(shown.empty());
  for (const std::string& text : shown) EXPECT_TRUE(ends_with_status(outcome, 0, text));
}

TEST(Manual, CodeThatNeedsNoGpuRuns) {
  for (const char* page :
       {"api", "architecture", "convolutions", "cpu", "custom-ops", "debugging", "files", "gemm",
        "gradients", "histograms", "generation", "loops", "out-of-core", "random", "stencils",
        "training", "transforms", "variables"}) {
    EXPECT_TRUE(ends_with_status(run_page(page), 0, "")) << page;
  }
}

std::set<std::string> anchors(const fs::path& page) {
  std::set<std::string> all;
  for (const std::string& heading : matches("\n" + read_file(page), "\n#+ (.*)")) {
    std::string anchor = std::regex_replace(heading, std::regex(R"([^\w -])"), "");
    std::ranges::transform(anchor, anchor.begin(), [](unsigned char c) {
      return static_cast<char>(c == ' ' ? '-' : std::tolower(c));
    });
    all.insert(anchor);
  }
  return all;
}

TEST(Manual, LinksLeadToFilesAndHeadings) {
  std::vector<fs::path> pages = {checkout() / "README.md", checkout() / "CONTRIBUTING.md",
                                 checkout() / "CHANGELOG.md"};
  for (const fs::directory_entry& file : fs::directory_iterator(checkout() / "docs")) {
    if (file.path().extension() == ".md") pages.push_back(file.path());
  }
  for (const fs::path& page : pages) {
    // A link has no space, which tells it from a lambda, and one with a colon is a URL.
    for (const std::string& link : matches(read_file(page), R"([^\[&=]\]\(([^) :]+)\))")) {
      const Strings parts = pieces(link, '#');
      const fs::path target = parts[0].empty() ? page : page.parent_path() / parts[0];
      EXPECT_TRUE(fs::exists(target) && (parts.size() == 1 || anchors(target).contains(parts[1])))
          << page << " links to " << link;
    }
  }
}

std::set<fs::path> public_headers() {
  std::set<fs::path> found;
  Strings unread = {"api/muricea.h", "api/eigen.h", "distributed/mpi.h"};
  while (!unread.empty()) {
    const fs::path header = checkout() / unread.back();
    unread.pop_back();
    if (!found.insert(header).second) continue;
    for (const std::string& next : matches(read_file(header), "#include \"muricea/(.*)\""))
      unread.push_back(next);
  }
  return found;
}

// The name that a line declares, if any.
Strings declared_on(std::string line) {
  static const std::regex no_name(
      R"(^ *(#|namespace|template|requires|using enum|using \w+::|(struct|class|enum)[^{]*;)|operator|^ *detail::)");
  static const std::regex comment_or_arguments("//.*|<[^<>]*>");
  static const std::regex name(R"((\w+)(\(| =|;|,| \{| :))");
  for (std::string before; before != line;)
    before = std::exchange(line, std::regex_replace(line, comment_or_arguments, ""));
  std::smatch found;
  if (std::regex_search(line, no_name) || !std::regex_search(line, found, name)) return {};
  return {found[1]};
}

// It relies on the format: declarations begin in the first column, and members in the third.
Strings public_names(const fs::path& header) {
  Strings names;
  bool in_type = false;
  bool in_private = false;
  bool in_detail = false;
  for (const std::string& line : pieces(read_file(header), '\n')) {
    if (line.starts_with("namespace ")) in_detail = line.ends_with("detail {");
    if (line == "}  // namespace detail") in_detail = false;
    if (line == " private:" || line == " protected:") in_private = true;
    if (line == "};") in_type = in_private = false;
    const std::size_t indent = line.find_first_not_of(' ');
    if (in_detail || in_private || indent != (in_type ? 2 : 0)) continue;
    for (const std::string& name : declared_on(line)) names.push_back(name);
    in_type |= line.ends_with('{') && (line.starts_with("struct ") || line.starts_with("class ") ||
                                       line.starts_with("enum "));
  }
  return names;
}

TEST(Manual, TheReferenceHasEveryPublicName) {
  std::set<std::string> listed;
  const Strings spans = pieces(read_file("docs/api.md"), '`');
  for (std::size_t code = 1; code < spans.size(); code += 2) {
    for (const std::string& word : matches(spans[code], R"((\w+))")) listed.insert(word);
  }
  std::size_t count = 0;
  for (const fs::path& header : public_headers()) {
    for (const std::string& name : public_names(header)) {
      EXPECT_TRUE(listed.contains(name)) << "docs/api.md lacks " << name << " of " << header;
      ++count;
    }
  }
  EXPECT_GT(count, 400);
}

}  // namespace
}  // namespace muricea::test
