//! What a definition finds when it looks an object up at build time, where the input stands in for the cluster.

mod index;
mod input;
mod recording;
mod stored;
mod visible;

pub use input::{Input, may_be_observation};
pub use recording::Recording;
pub use stored::{admitted, children_of};
pub use visible::{Lookups, Question, Visible};
