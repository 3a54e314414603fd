#include "core/models/formula.h"

#include <string>
#include <vector>

#include "tests/support/matchers.h"

namespace posenc::models {
namespace {

Json ValueOfFormula(absl::string_view formula,
                    std::vector<std::string>* names = nullptr) {
  const Json keys = {{"width", 100},
                     {"heads", 8},
                     {"off", false},
                     {"sizes", {224, 112}},
                     {"a.b", "yarn"}};
  return Evaluate(formula, [&](absl::string_view name, bool /*keeps_null*/) {
    if (names != nullptr) names->emplace_back(name);
    return keys.value(std::string{name}, Json());
  });
}

// The values are Python's.
TEST(FormulaTest, MeansWhatPythonDoes) {
  for (const auto& [formula, value] :
       std::vector<std::pair<std::string, std::string>>{
           {"1 + 2 * 3 - 4", "3"},
           {"width // heads", "12"},
           {"-7 // 2", "-4"},
           {"-7 % 3", "2"},
           {"2 * 16 ** -0.5", "0.5"},
           {"(2 * 3 - 1) ** 2 + 3", "28"},
           {"int(width * 0.259)", "25"},
           {"missing or off or 5", "5"},
           {"off and 1", "false"},
           {"not missing is None", "false"},
           {"1 if off else 2 if heads >= 8 else 3", "2"},
           {"[1, 2] * 2 + [0]", "[1, 2, 1, 2, 0]"},
           {"sizes[heads > 0]", "112"},
           {"prod(cells(sizes, 16)) + 1", "99"},
           {"a.b in ['linear', 'yarn']", "true"},
           {"frequencies(16, 2)", "[1, 0.25]"},
       }) {
    EXPECT_EQ(ValueOfFormula(formula), Json::parse(value)) << formula;
  }
}

TEST(FormulaTest, WhatPythonRefusesIsNull) {
  for (const char* formula :
       {"width // 0", "missing + 1", "sizes[2]", "a.b * 2", "missing != 0",
        "[0] * 1e9", "width[0]"}) {
    EXPECT_TRUE(ValueOfFormula(formula).is_null()) << formula;
  }
}

TEST(FormulaTest, BranchThatIsNotTakenReadsNoKey) {
  std::vector<std::string> names;
  ValueOfFormula("(x or y) if off else heads or width", &names);
  EXPECT_THAT(names, testing::ElementsAre("off", "heads"));
}

}  // namespace
}  // namespace posenc::models
