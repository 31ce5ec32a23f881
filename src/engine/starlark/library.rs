//! What every module can call. None of it reads a file, a clock or the network.

#![allow(non_snake_case, reason = "one function is also named as in CEL")]

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::Digest;
use starlark::environment::{Globals, GlobalsBuilder, LibraryExtension};
use starlark::starlark_module;
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, Value as Star};

use super::convert::{from_starlark, to_starlark};
use crate::data::encoding;
use crate::data::value::{Map, Value};
use crate::data::yaml;
use crate::k8s::Quantity;
use crate::k8s::names;

pub static GLOBALS: LazyLock<Globals> = LazyLock::new(|| globals().build());

pub fn globals() -> GlobalsBuilder {
    use LibraryExtension::{Filter, Map, Print, SetType, StructType};
    GlobalsBuilder::extended_by(&[StructType, Map, Filter, SetType, Print])
        .with(general)
        .with_namespace("json", json)
        .with_namespace("yaml", yaml_text)
        .with_namespace("base64", base64_text)
        .with_namespace("re", super::regex::functions)
        .with_namespace("quantity", quantity)
}

#[starlark_module]
fn general(builder: &mut GlobalsBuilder) {
    fn sha256(text: &str) -> anyhow::Result<String> {
        Ok(encoding::sha256(text))
    }

    fn md5(text: &str) -> anyhow::Result<String> {
        Ok(format!("{:x}", ::md5::Md5::digest(text)))
    }

    fn deep_merge<'v>(#[starlark(args)] layers: UnpackTuple<Star<'v>>, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        let mut merged = Value::from(Map::new());
        for layer in layers.items {
            let layer = from_starlark(layer)?;
            ensure!(layer.as_map().is_some(), "deep_merge() takes dicts, not {}", layer.type_name());
            merged.deep_merge(&layer);
        }
        Ok(to_starlark(&merged, heap))
    }

    fn strategic_merge<'v>(base: Star<'v>, patch: Star<'v>, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        merge_strategically(base, patch, heap)
    }

    /// This is the same function under the name that it has in CEL.
    fn strategicMerge<'v>(base: Star<'v>, patch: Star<'v>, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        merge_strategically(base, patch, heap)
    }

    fn url_escape(text: &str) -> anyhow::Result<String> {
        ensure!(!matches!(text, "" | "." | ".."), "{text:?} cannot be part of a URL, since it would change the path");
        Ok(encoding::url_escape(text))
    }

    fn dns_name(text: &str, #[starlark(default = 63)] max: u32) -> anyhow::Result<String> {
        ensure!(max >= 10, "dns_name() needs a `max` of at least 10");
        Ok(names::shorten(text, max as usize))
    }
}

fn merge_strategically<'v>(base: Star<'v>, patch: Star<'v>, heap: Heap<'v>) -> Result<Star<'v>> {
    let merged = crate::k8s::strategic_merge(&from_starlark(base)?, &from_starlark(patch)?);
    Ok(to_starlark(&merged.map_err(|reason| anyhow!(reason))?, heap))
}

#[starlark_module]
fn json(builder: &mut GlobalsBuilder) {
    fn encode(value: Star, #[starlark(require = named, default = false)] pretty: bool) -> anyhow::Result<String> {
        let value = from_starlark(value)?;
        Ok(if pretty { serde_json::to_string_pretty(&value)? } else { value.to_string() })
    }

    fn decode<'v>(text: &str, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        Ok(to_starlark(&serde_json::from_str(text).map_err(|error| anyhow!("this is not JSON: {error}"))?, heap))
    }
}

#[starlark_module]
fn yaml_text(builder: &mut GlobalsBuilder) {
    fn encode(value: Star) -> anyhow::Result<String> {
        Ok(yaml::to_string(&from_starlark(value)?))
    }

    fn decode<'v>(text: &str, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        Ok(to_starlark(&yaml::read_value(text).map_err(|error| anyhow!("this is not YAML: {}", error.message))?, heap))
    }
}

#[starlark_module]
fn base64_text(builder: &mut GlobalsBuilder) {
    fn encode(text: &str) -> anyhow::Result<String> {
        Ok(STANDARD.encode(text))
    }

    fn decode(text: &str) -> anyhow::Result<String> {
        let bytes = STANDARD.decode(text.replace(['\r', '\n'], "")).ok().context("this is not base64")?;
        String::from_utf8(bytes).ok().context("the decoded bytes are not UTF-8 text")
    }
}

fn read_quantity(value: Star<'_>) -> Result<Quantity> {
    let value = from_starlark(value)?;
    let quantity = match value.as_str() {
        Some(text) => Quantity::parse(text),
        None => Quantity::parse(&value.to_string()),
    };
    quantity.with_context(|| format!("{value} is not a quantity such as 500m or 2Gi"))
}

#[starlark_module]
fn quantity(builder: &mut GlobalsBuilder) {
    fn parse<'v>(amount: Star<'v>, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        let amount = read_quantity(amount)?;
        match amount.as_integer() {
            Some(whole) => Ok(heap.alloc(whole)),
            None => Ok(heap.alloc(amount.as_float())),
        }
    }

    fn format(amount: Star) -> anyhow::Result<String> {
        Ok(read_quantity(amount)?.to_string())
    }

    fn add(left: Star, right: Star) -> anyhow::Result<String> {
        Ok(read_quantity(left)?.plus(read_quantity(right)?, 1).context("the sum is too large")?.to_string())
    }

    fn scale(amount: Star, factor: Star) -> anyhow::Result<String> {
        Ok(read_quantity(amount)?.times(read_quantity(factor)?).context("the product is too large")?.to_string())
    }
}
