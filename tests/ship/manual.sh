# shellcheck shell=bash disable=SC2154
# The manual follows the policy table.

policy_names() {
    need prefix
    "$check" | awk '/^  PGHEAL/ { print $1 }'
}

test_the_policy_page_is_what_the_table_gives() {
    "$build/fill-manual" markdown <"$top/docs/policy.md" >filled
    diff "$top/docs/policy.md" filled || fail "docs/policy.md is out of date: run make policy-docs"
    assert_equal "$(sed -n 's/^### \(PGHEAL\)/\1/p' filled)" "$(policy_names)"
}

test_the_man_page_renders_cleanly_with_every_variable() {
    expect_status 0 groff -man -ww -Tascii -P-cbou "$build/pgheal.7"
    assert_equal "$(<err)" ""
    assert_equal "$(awk '/^ +PGHEAL.* \(default: / { print $1 }' out)" "$(policy_names)"
    assert_has out 'PGHEAL_TIMEOUT \(default: 10s\)'
    assert_lacks out '@VERSION@|`'
}

test_the_manual_names_no_variable_that_does_not_exist() {
    policy_names >known
    grep -rohE '\bPGHEAL_[A-Z_]+' "$top"/{README.md,docs} "$top"/scripts/packaging/*.{1,in} >named
    assert_equal "$(sort -u named | grep -vxFf known)" ""
}
