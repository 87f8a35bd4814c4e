//! The definition of the filters in the documentation of `Field`, row by row.

use serde_json::{Value, json};
use stategraph::store::{Field, Filter};

fn x() -> Field {
    Field::new("x")
}

/// Each value stands as the field `x`.
#[track_caller]
fn check(filter: Filter, passing: Value, failing: Value) {
    for (values, expected) in [(passing, true), (failing, false)] {
        for value in values.as_array().unwrap() {
            assert_eq!(
                filter.matches(&json!({"x": value})),
                expected,
                "{filter:?} on {value}"
            );
        }
    }
}

#[test]
fn equality_is_by_type_and_value() {
    check(
        x().eq(1),
        json!([1, 1.0]),
        json!(["1", true, [1], 1.5, null]),
    );
    check(x().eq(0), json!([0, -0.0]), json!([false, "", null]));
    check(
        x().eq("e"),
        json!(["e"]),
        json!(["E", "é", "e ", "e\0", ["e"]]),
    );
    check(
        x().eq(json!([1, 2])),
        json!([[1.0, 2]]),
        json!([[2, 1], [1], [1, 2, 3]]),
    );
    check(
        x().eq(json!({"a": 1, "b": [2]})),
        json!([{"b": [2.0], "a": 1}]),
        json!([{"a": 1}, {"a": 1, "c": [2]}, {"a": 1, "b": [2], "c": 3}]),
    );
    check(x().ne(1), json!([2, "1", null]), json!([1.0]));
    check(
        x().one_of([json!(1), json!("a")]),
        json!([1, "a"]),
        json!([2, [1]]),
    );
    check(x().one_of([0; 0]), json!([]), json!([0, null]));
    check(
        x().contains("a"),
        json!([["b", "a"]]),
        json!(["a", [["a"]], {"a": 1}, []]),
    );
}

#[test]
fn only_two_numbers_or_two_strings_have_an_order() {
    check(
        x().gt(9),
        json!([10, 9.5]),
        json!([9, "10", true, null, [10]]),
    );
    check(x().ge(9), json!([9.0, 10]), json!([8.9, "9"]));
    check(
        x().lt("b"),
        json!(["a", "Z", "", "10"]),
        json!(["b", "á", 1, null]),
    );
    check(x().le("b"), json!(["b"]), json!(["b "]));
    check(x().ge(true), json!([]), json!([true, false]));
}

#[test]
fn numbers_compare_exactly() {
    let exact = 1_u64 << 53;
    check(
        x().eq(exact + 1),
        json!([exact + 1]),
        json!([exact, exact as f64]),
    );
    check(x().gt(exact as f64), json!([exact + 1]), json!([exact]));
    check(
        x().gt(u64::MAX),
        json!([u64::MAX as f64, 1e300]),
        json!([u64::MAX, -1]),
    );
    check(
        x().lt(i64::MIN + 1),
        json!([i64::MIN, i64::MIN as f64]),
        json!([i64::MIN + 1, u64::MAX]),
    );
}

#[test]
fn a_missing_field_is_not_null_and_passes_only_ne() {
    check(x().exists(), json!([null]), json!([]));
    check(x().eq(()), json!([null]), json!([0]));
    for missing in [json!({}), json!("x"), json!([{"x": 1}]), json!(null)] {
        let failing = [
            x().exists(),
            x().eq(()),
            x().lt(1),
            x().ge(1),
            x().contains(1),
        ];
        assert!(
            !failing.iter().any(|filter| filter.matches(&missing)),
            "{missing}"
        );
        assert!(x().ne(()).matches(&missing));
    }
}

#[test]
fn names_are_literal() {
    check(
        x().field("a.b").eq(1),
        json!([{"a.b": 1}]),
        json!([{"a": {"b": 1}}]),
    );
    check(x().field("0").eq(1), json!([{"0": 1}]), json!([[1]]));
    check(x().eq(json!({"$gt": 1})), json!([{"$gt": 1}]), json!([2]));
}

#[test]
fn filters_combine_from_left_to_right() {
    check(
        x().eq(1).or(x().eq(5)).and(x().gt(2)),
        json!([5]),
        json!([1, 3]),
    );
    check(
        x().gt(2).and(x().eq(5)).or(x().eq(1)),
        json!([5, 1]),
        json!([3]),
    );
    check(!x().gt(2), json!([2, "text"]), json!([3]));
    let many = (1..50_000).fold(x().eq(0), |filter, number| filter.or(x().eq(number)));
    assert!(many.matches(&json!({"x": 49_999})));
}
