//! Test results in the JUnit XML that CI systems read.

use super::Verdict;

pub fn junit(results: &[(String, Verdict)]) -> String {
    let failures = results.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Failed(_))).count();
    let cases = results.iter().map(|(name, verdict)| {
        let start = format!("    <testcase classname=\"krm-expand\" name=\"{}\"", escape(name));
        match verdict {
            Verdict::Failed(report) => {
                let message = escape(report.lines().next().unwrap_or_default());
                format!(
                    "{start}>\n      <failure message=\"{message}\">{}</failure>\n    </testcase>\n",
                    escape(report)
                )
            }
            _ => format!("{start}/>\n"),
        }
    });
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"krm-expand\" tests=\"{}\" failures=\"{failures}\">\n{}  </testsuite>\n</testsuites>\n",
        results.len(),
        cases.collect::<String>()
    )
}

fn escape(text: &str) -> String {
    let text = text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
