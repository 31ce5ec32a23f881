//! The manual's length, and the links between its pages.

use std::path::Path;

use regex::Regex;

use crate::support::{Sandbox, repository};

/// Returns the anchor of each heading, as GitHub makes it. A folder stands for its README.
fn anchors(target: &Path) -> Vec<String> {
    let page = if target.is_dir() { target.join("README.md") } else { target.to_owned() };
    let text = std::fs::read_to_string(page).unwrap();
    let mut anchors = Vec::new();
    for heading in text.lines().filter(|line| line.starts_with('#')) {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchors.push(title.chars().filter(|letter| letter.is_alphanumeric() || *letter == '-').collect());
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:\s]*)(?:#([^)]+))?\)").unwrap();
    let pages = Sandbox::new().ok("cd $REPO && find *.md bench docs kustomization-examples -name '*.md'");
    let mut broken = Vec::new();
    for name in pages.lines() {
        let page = repository(name);
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor = |anchor: regex::Match<'_>| anchors(&target).iter().any(|other| other == anchor.as_str());
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                broken.push(format!("{name}: {}", &found[0]));
            }
        }
    }
    assert!(pages.lines().count() > 20);
    assert_eq!(broken, Vec::<String>::new());
}

#[test]
fn the_readme_lists_every_page() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    for page in Sandbox::new().ok("cd $REPO && ls docs/*.md").lines() {
        assert!(readme.contains(&format!("]({page}) |")), "{page}");
    }
}

#[test]
fn the_manual_stays_short() {
    let pages = Sandbox::new().ok("cd $REPO && cat docs/*.md README.md");
    let words = pages.split_whitespace().count();
    assert!(words <= 26_000, "the manual has {words} words; say each thing once, and drop what no user needs");
}
