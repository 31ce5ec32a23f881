//! Tests that compile and evaluate whole expressions.

use super::*;
use crate::data::value::{Value, literal};

fn run(source: &str, function_set: FunctionSet) -> Result<Value> {
    let mut environment = Environment::new(function_set);
    environment.declare("data", Type::Dyn);
    environment.declare("child", Type::Dyn);
    let data = literal!({"b": 2, "a": 1, "list": [3, 1, 2], "nested": {"x-y": "z"}, "nothing": null});
    let child = literal!({"kind": "Service", "metadata": {"labels": {}}, "spec": {"ports": [{"port": 80}]}});
    let slots = [Ok(Val::read(&data, None, Knowledge::Whole)), Ok(Val::read(&child, None, Knowledge::Rendered))];
    let budget = Budget::new(1_000_000);
    Ok(compile(source, &environment)?.evaluate(&slots, &budget)?.into_value(&budget)?.unwrap_or_default())
}

/// Asserts that each line is an expression that gives true.
fn assert_all_true(function_set: FunctionSet, expressions: &str) {
    for source in expressions.lines().map(str::trim).filter(|line| !line.is_empty()) {
        assert_eq!(run(source, function_set).map_err(|error| error.message.clone()), Ok(Value::Bool(true)), "{source}");
    }
}

#[test]
fn kro_functions_give_kros_results() {
    assert_all_true(
        FunctionSet::Template,
        r#"
        random.seededString(20, 'test-seed') == '5czheg3o5czheg3o5czh'
        [random.seededInt(0, 100, 'test-seed'), random.seededInt(30000, 32768, 'my-service')] == [56, 31247]
        random.seededInt(-100, -50, 'seed') == -58
        base64.encode(hash.fnv64a('hello world')) == 'd5pl5wI80uc='
        '%x'.format([hash.md5('hello world')]) == '5eb63bbbe01eeed093cb22bb8f5acdc3'
        base64.encode(hash.sha256('hello world')) == 'uU0nuZNNPgilLlLX2n2r+sSE7+N6U4DukIj3rOLvzek='
        string(base64.decode('aGk')) == 'hi'
        json.marshal({'name': '<a>', 'count': 42.0, 'raw': b'hello'}) == r'{"count":42,"name":"\u003ca\u003e","raw":"aGVsbG8="}'
        type(json.unmarshal('[123]')[0]) == double
        {'a': {'x': 1, 'y': 2}}.deepMerge({'a': {'y': 3}}) == {'a': {'x': 1, 'y': 3}}
        {'a': {'x': 1}}.merge({'a': {'y': 3}}) == {'a': {'y': 3}}
        lists.insertAtIndex(lists.setAtIndex(lists.removeAtIndex(data.list, 0), 0, 9), 2, 7) == [9, 2, 7]
        "#,
    );
}

#[test]
fn extension_libraries_work() {
    assert_all_true(
        FunctionSet::Kro,
        r#"
        data.map(key, key) == ['a', 'b', 'list', 'nested', 'nothing']
        data.nested.x__dash__y == 'z' && data.nested.`x-y` == 'z'
        data.?missing.deeper.orValue(5) == 5 && data.?a.or(optional.of(9)).value() == 1 && !has(data.nothing.x)
        [?data.?missing, ?data.?a] == [1] && {?'k': optional.none()} == {}
        data.?a.optMap(n, n + 1).optFlatMap(n, optional.ofNonZeroValue(n)) == optional.of(2)
        data.list.first().value() == 3 && [optional.none(), data.list.last()].unwrapOpt() == [2]
        cel.bind(n, data.b * 2, n * n) == 16
        data.list.all(i, n, i != n - 5) && data.list.existsOne(i, n, i == 0) && !{'a': 1}.exists(k, v, v > 1)
        data.list.transformList(i, n, i > 0, n * 2) == [2, 4]
        {'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && {'a': 1}.transformMapEntry(k, v, {v: k}) == {1: 'a'}
        data.list.sortBy(n, -n) == [3, 2, 1] && data.list.sort().isSorted() && data.list.reverse() == [2, 1, 3]
        [data.list.sum(), data.list.min(), data.list.max(), data.list.indexOf(1), data.list.lastIndexOf(7)] == [6, 1, 3, 1, -1]
        [[1], [2, [3]]].flatten(2).slice(1, 3) + lists.range(2) + [1, 1].distinct() == [2, 3, 0, 1, 1]
        'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22']
        quantity('1.5Gi').asInteger() == 1610612736 && quantity('500m').add(1).sub(quantity('1')) == quantity('0.5')
        quantity('1e3').compareTo(quantity('1k')) == 0 && !isQuantity('1KB') && !quantity('1m').isInteger()
        semver('v1.2', true).minor() == 2 && semver('1.0.0-rc.1').isLessThan(semver('1.0.0')) && !isSemver('1.2')
        cel.bind(u, url('https://me@[::1]:80/a b?k=1&k=2'), [u.getHostname(), u.getPort(), u.getEscapedPath()] + u.getQuery().k) == ['::1', '80', '/a%20b', '1', '2']
        !isURL('../a') && ip('::1').family() == 6 && ip('8.8.8.8').isGlobalUnicast() && !isIP('::ffff:1.2.3.4')
        cidr('10.0.0.9/8').containsIP('10.1.2.3') && string(cidr('10.0.0.9/8').masked()) == '10.0.0.0/8'
        [string(1000000.0), string(0.5), string(duration('1h')), string(timestamp('2024-01-01T00:00:00.50Z'))] == ['1e+06', '0.5', '3600s', '2024-01-01T00:00:00.5Z']
        "#,
    );
    assert_all_true(
        FunctionSet::ApiServer,
        "sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])
        format.dns1123Label().validate('A').hasValue() && !format.named('dns1123LabelPrefix').value().validate('a-').hasValue()",
    );
}

#[test]
fn results_are_written_as_kro_writes_them() {
    let source = "[duration('1h'), duration('1.5s'), timestamp('2024-01-01T01:00:00.9+01:00'), 1u, 2.0, optional.none(), omit(), {'a': omit()}]";
    assert_eq!(
        run(source, FunctionSet::Template).unwrap(),
        literal!(["1h0m0s", "1.5s", "2024-01-01T00:00:00Z", 1, 2, null, {}])
    );
    for source in ["b'x'", "{1: 2}", "quantity('1')", "18446744073709551615u", "1.0 / 0.0", "omit() == 1"] {
        assert!(run(source, FunctionSet::Template).is_err(), "{source}");
    }
}

#[test]
fn what_a_cluster_might_add_is_unknown_not_absent() {
    let sources = ["child.status.x", "child.?status.orValue(1)", "has(child.spec.clusterIP)", "'x' in child.spec"];
    for source in sources.into_iter().chain(["child.spec.ports.filter(p, p.port == 80)[0].?nodePort"]) {
        assert_eq!(run(source, FunctionSet::Kro).unwrap_err().kind, ErrorKind::Unknown, "{source}");
    }
    assert_all_true(FunctionSet::Kro, "!has(child.metadata.labels.app)\nhas(child.status) || true");
}

#[test]
fn mistakes_are_found_without_running() {
    let cases = [
        ("false && dta.a", "unknown name `dta`"),
        ("false && 'a'.lowerAsci() == ''", "unknown function `lowerAsci`"),
        ("false && 'a' + 1 == ''", "`+` does not apply to string and int"),
        ("false && base64.encode('a') == ''", "there is no base64.encode(string)"),
        ("false && 'a'.matches('(')", "not a valid RE2 pattern"),
        ("false && math.abs(1) == 1", "unknown function `math.abs`"),
        ("true ? 1 : omit()", "omit() cannot be used here"),
        ("1 +", "not valid CEL"),
    ];
    for (source, expected) in cases {
        let error = run(source, FunctionSet::Kro).unwrap_err();
        assert!(error.message.contains(expected), "{source}: {}", error.message);
    }
}

#[test]
fn the_type_of_a_type_is_type() {
    assert_all_true(FunctionSet::Kro, "type(type(1)) == type && type(int) != int");
}

#[test]
fn an_argument_of_the_wrong_type_is_named_when_it_is_found() {
    let cases = [
        ("data.a.lowerAscii()", "there is no int.lowerAscii()"),
        ("'a'.charAt(data.list)", "there is no string.charAt(list)"),
        ("semver('1.0.0', data.a)", "there is no semver(string, int)"),
        ("duration('1s') + data.nested", "`+` does not apply to duration and map"),
        ("data.list.unwrapOpt()", "unwrapOpt() needs optionals, but found int"),
    ];
    for (source, expected) in cases {
        assert_eq!(run(source, FunctionSet::Kro).unwrap_err().message, expected);
    }
}

#[test]
fn runaway_work_hits_the_limit() {
    let doubling = |start: &str, step: &str| {
        format!("cel.bind(v, {start}, {}v{})", format!("cel.bind(v, {step}, ").repeat(40), ")".repeat(40))
    };
    let sources = [
        "lists.range(9999999999).size()".to_owned(),
        "lists.range(2000).all(a, lists.range(2000).all(b, data.missing))".to_owned(),
        "random.seededString(9999999999, 'a')".to_owned(),
        doubling("'ab'", "v + v"),
        doubling("'ab'", "v.replace('', v)"),
        doubling("[1]", "[v, v]"),
    ];
    for source in sources {
        assert_eq!(run(&source, FunctionSet::Kro).unwrap_err().kind, ErrorKind::Limit, "{source}");
    }
}

/// Tries every operator on every pair of operands, and the functions that both interpreters have.
#[test]
fn agrees_with_the_stock_interpreter() {
    let mut env = cel::Env::stdlib();
    env.add_extension(cel::extensions::strings).unwrap();
    env.add_extension(cel::extensions::lists).unwrap();
    let env = std::sync::Arc::new(env);
    let operands = "0;-7;3;9223372036854775807;2u;0u;1.5;3.0;'';'aé';true;false;[1, 2];[];b'a';duration('90s');timestamp('2024-02-29T00:00:00Z')";
    let operands: Vec<&str> = operands.split(';').collect();
    let mut sources = Vec::new();
    for left in &operands {
        for operator in ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "in", "&&", "||"] {
            sources.extend(operands.iter().map(|right| format!("dyn({left}) {operator} dyn({right})")));
        }
    }
    for text in ["''", "'a,b,,c'", "' É,x '"] {
        let calls = "split(',');split(',', 2);split(',', 0);split('');split('', 2);replace(',', '--');replace(',', '', 1);replace('', '.');trim();\
            lowerAscii();upperAscii();contains(',');startsWith('a');endsWith('');matches('^a.+c$');split(',').join('+');split(',').sort();\
            split(',').distinct();split(',').slice(0, 1);split(',').map(p, p + '!');split(',').filter(p, p != '');split(',').all(p, p != 'b');\
            split(',').exists(p, p == '');split(',').exists_one(p, p == '');split(',').map(p, p != 'a', p)";
        sources.extend(calls.split(';').map(|call| format!("{text}.{call}")));
    }
    let budget = Budget::new(u64::MAX);
    let environment = Environment::new(FunctionSet::Kro);
    let mut differences = Vec::new();
    for source in &sources {
        let ours = compile(source, &environment).and_then(|expression| expression.evaluate(&[], &budget));
        let theirs = env.compile(source).unwrap().execute(&cel::Context::with_env(env.clone()));
        let ours = format!("{:?}", ours.ok());
        let theirs = format!("{:?}", theirs.ok().map(|value| stock::from_stock(value).unwrap()));
        if ours != theirs {
            differences.push(format!("{source}: {ours} against {theirs}"));
        }
    }
    assert!(sources.len() > 4000 && differences.is_empty(), "{}", differences.join("\n"));
}
