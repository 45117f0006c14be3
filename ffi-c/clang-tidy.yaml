Checks: >
  -*,clang-diagnostic-*,bugprone-*,performance-*,
  -bugprone-easily-swappable-parameters,-bugprone-exception-escape,-performance-no-int-to-ptr
WarningsAsErrors: '*'
HeaderFilterRegex: '\.hpp$'
