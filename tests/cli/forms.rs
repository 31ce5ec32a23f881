//! Files as people really save them.

use crate::support::{Sandbox, objects};

const RENDER: &str = "krm-expand render .";
const HEAD: &str = "apiVersion: example.com/v1\nkind: WebApp\nmetadata:\n  name: hello\n";
const IMAGE: &str = "образ/映像:🙂";

fn with_parent(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    sandbox.ok("rm hello.yaml");
    sandbox.write(name, content);
    sandbox
}

#[test]
fn every_way_of_saving_gives_the_same_bytes() {
    let clean = format!("{HEAD}spec:\n  image: {IMAGE}\n");
    let expected = with_parent("a.yaml", &clean).ok(RENDER);
    assert!(expected.contains(IMAGE));
    let json = serde_json::to_string_pretty(&objects(&clean)[0]).unwrap();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let escaped: String = IMAGE.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let forms: [(&str, Vec<u8>); 17] = [
        ("crlf.yaml", clean.replace('\n', "\r\n").into()),
        ("bom.yaml", format!("\u{feff}{clean}").into()),
        ("powershell.yaml", utf16(&windows, u16::to_le_bytes)),
        ("big-endian.yaml", utf16(&windows, u16::to_be_bytes)),
        ("no-final-newline.yaml", clean.trim_end().into()),
        ("trailing-spaces.yaml", clean.replace('\n', "  \n\n").into()),
        ("a.json", json.clone().into()),
        ("tabs.json", json.replace("  ", "\t").into()),
        ("escapes.json", json.replace(IMAGE, &escaped).into()),
        ("a.yml", clean.clone().into()),
        ("list.yaml", format!("apiVersion: v1\nkind: List\nitems:\n- {}", clean.replace('\n', "\n  ")).into()),
        ("list.json", format!(r#"{{"apiVersion": "example.com/v1", "kind": "WebAppList", "items": [{json}]}}"#).into()),
        ("empty-documents.yaml", format!("---\n# nothing\n---\n{clean}---\n---\n").into()),
        ("directives.yaml", format!("%YAML 1.1\n%TAG !a! tag:example.com,2026:\n---\n{clean}...\n").into()),
        ("merge.yaml", format!("{HEAD}status: &base {{image: {IMAGE}}}\nspec:\n  <<: *base\n").into()),
        ("-- a b/[é] 'x' *.YAML", clean.clone().into()),
        ("line\nbreak.yaml", clean.clone().into()),
    ];
    for (name, content) in forms {
        assert_eq!(with_parent(name, content).ok(RENDER), expected, "{name}");
    }
    let sandbox = with_parent("a.yaml", &clean);
    sandbox.write("definition.yaml", utf16(&format!("\u{feff}{}", sandbox.read("definition.yaml")), u16::to_le_bytes));
    assert_eq!(sandbox.ok(&format!("mv a.yaml $'not-utf8-\\xff.yaml'; {RENDER}")), expected);
}

#[test]
fn an_ambiguous_file_gets_the_cause_the_line_and_the_fix() {
    for (text, cause, line, fix) in [
        (format!("{HEAD}spec:\n\timage: a\n"), "indented with a tab", 6, "replace the tab"),
        (format!("{HEAD}spec:\n  image: a\n  image: b\n"), "`image` appears twice", 7, "remove one"),
        (format!("{HEAD}spec:\n  image: 1.10\n"), "must be a string, but is a number", 6, "so 1.10 becomes 1.1"),
        (format!("{HEAD}spec:\n  image: NO\n"), "must be a string, but is a boolean", 6, "put it in quotes"),
        (HEAD.replace("kind: ", "kind:\u{a0}"), "invalid YAML", 2, "a no-break space follows a colon"),
        (format!("```yaml\n{HEAD}```\n"), "invalid YAML", 1, "a Markdown fence"),
        (HEAD.replace("WebApp", "Webapp"), "kinds are case-sensitive", 2, "write `WebApp`"),
        (HEAD.replace("WebApp", "ＷｅｂＡｐｐ"), "cannot be a kind", 2, "WebApp"),
        (HEAD.replace("WebApp", "'  WebApp  '"), "cannot be a kind", 2, "WebApp"),
        ("{\n  // shop\n  \"kind\": \"WebApp\"\n}\n".to_owned(), "invalid YAML", 3, "`//` starts no comment"),
    ] {
        let said = with_parent("a.yaml", text).fails(RENDER, cause);
        assert!(said.contains(&format!("a.yaml:{line}:")) && said.contains(fix), "{said}");
    }
    with_parent("a.yaml", b"a: 1\nb: caf\xe9\n").fails(RENDER, "line 2 is not valid UTF-8; save the file as UTF-8");
    let unmarked: Vec<u8> = HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    with_parent("a.yaml", unmarked).fails(RENDER, "may be UTF-16 without a byte order mark; save the file as UTF-8");
}

#[test]
fn a_config_file_with_something_else_in_it_is_refused_with_what_it_holds() {
    let sandbox = with_parent("a.yaml", HEAD);
    let render = "krm-expand render definition.yaml --config config.yaml";
    sandbox.write("config.yaml", "apiVersion: krm-expand.dev/v1alpha1\nkind: expandconfig\n");
    sandbox.fails(render, r#"but holds "expandconfig" of "krm-expand.dev/v1alpha1""#);
    sandbox.write("config.yaml", "");
    sandbox.fails(render, "but holds 0 objects");
}

#[test]
fn objects_are_told_apart_by_the_namespace_that_they_will_have() {
    let twins = format!("{HEAD}spec: {{image: a}}\n---\n{HEAD}  namespace: default\nspec: {{image: a}}\n");
    let sandbox = with_parent("a.yaml", twins);
    sandbox.fails(RENDER, "appears twice");
    assert_eq!(objects(&sandbox.ok(&format!("{RENDER} --namespace team"))).len(), 4);
    let node =
        |namespace| format!("---\n{{apiVersion: v1, kind: Node, metadata: {{name: a, namespace: {namespace}}}}}\n");
    sandbox.write("a.yaml", node("one") + &node("two")).fails(RENDER, "Node a appears twice");
}
