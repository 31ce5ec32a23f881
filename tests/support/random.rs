//! Seeded data that is hard for YAML.

use serde_json::Value;

const PIECES: &str = "¦ ¦\n¦\t¦\r¦a¦y¦No¦on¦null¦~¦true¦0¦1¦7¦e¦x¦o¦_¦.¦-¦+¦:¦#¦'¦\"¦\\¦[¦}¦,¦&¦*¦!¦|¦>¦%¦@¦?¦=¦<<¦---¦.inf¦2024-01-01¦${A}¦é¦🙂¦\u{85}¦\u{a0}¦\u{2028}¦\u{feff}¦\u{7f}";

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, self.below(index + 1));
        }
    }

    pub fn text(&mut self) -> String {
        let pieces: Vec<&str> = PIECES.split('¦').collect();
        (0..=self.below(4)).map(|_| pieces[self.below(pieces.len())]).collect()
    }

    pub fn value(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 8 } else { 16 }) {
            0 => [Value::Null, true.into(), false.into(), i64::MIN.into(), 0.5.into(), 1e-7.into(), 8.into()]
                [self.below(7)]
            .clone(),
            1..8 => self.text().into(),
            8..12 => (0..self.below(5)).map(|_| self.value(depth - 1)).collect(),
            _ => (0..self.below(5)).map(|_| (self.text(), self.value(depth - 1))).collect(),
        }
    }
}
