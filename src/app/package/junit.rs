//! Test results in the JUnit XML that CI systems read.

use super::{CaseResult, Verdict, count_failures};

pub fn junit(results: &[CaseResult]) -> String {
    let tests = results.len();
    let failures = count_failures(results);
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    xml += &format!("  <testsuite name=\"krm-expand\" tests=\"{tests}\" failures=\"{failures}\">\n");
    for CaseResult { name, verdict } in results {
        xml += &format!("    <testcase classname=\"krm-expand\" name=\"{}\"", escape(name));
        match verdict {
            Verdict::Passed | Verdict::Updated => xml += "/>\n",
            Verdict::Failed(report) => {
                let message = escape(report.lines().next().unwrap_or_default());
                xml += &format!(">\n      <failure message=\"{message}\">{}</failure>\n", escape(report));
                xml += "    </testcase>\n";
            }
        }
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

/// XML cannot hold most control characters even as references, so those are replaced.
fn escape(text: &str) -> String {
    let text = text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
