// Indexes and ranks words for so many rounds, through iterators, closures, trait objects and the standard collections.
use std::collections::{BTreeMap, BinaryHeap, HashMap};

trait Score {
    fn of(&self, word: &str, places: &[usize]) -> usize;
}

struct Spread;
struct Letters(Vec<char>);

impl Score for Spread {
    fn of(&self, _: &str, places: &[usize]) -> usize {
        places.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
    }
}

impl Score for Letters {
    fn of(&self, word: &str, places: &[usize]) -> usize {
        word.chars().filter(|letter| self.0.contains(letter)).count() * places.len()
    }
}

fn rank(round: usize, scores: &[Box<dyn Score>]) -> usize {
    let text = (0..60).map(|i| format!("{:x}", (i + round) * 7919 % 41 * 37)).collect::<Vec<_>>().join(" ");
    let mut index: HashMap<&str, Vec<usize>> = HashMap::new();
    text.split_whitespace().enumerate().for_each(|(place, word)| index.entry(word).or_default().push(place));
    let sorted: BTreeMap<_, _> = index.iter().map(|(word, places)| (word.to_uppercase(), places)).collect();
    let best: BinaryHeap<_> = sorted
        .iter()
        .flat_map(|(word, places)| scores.iter().map(move |score| (score.of(word, places), word)))
        .collect();
    best.into_sorted_vec().iter().rev().take(5).map(|(score, word)| score + word.len()).sum()
}

fn main() {
    let rounds = std::env::args().nth(1).and_then(|word| word.parse().ok()).unwrap_or(1);
    let scores: Vec<Box<dyn Score>> = vec![Box::new(Spread), Box::new(Letters(vec!['A', 'E', '1']))];
    println!("{}", (0..rounds).map(|round| rank(round, &scores)).sum::<usize>());
}
