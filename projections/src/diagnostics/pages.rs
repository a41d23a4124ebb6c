//! The samples of a session, in pages that can be taken out once they are complete.

use std::{
    collections::BTreeMap,
    ops::{Index, IndexMut},
};

use super::{analyzer::StepLocation, sample::SampleKind};

const PAGE_SAMPLES: usize = 64;

type LocatedSample = (StepLocation, SampleKind);

/// Consecutive samples.
#[derive(Clone)]
pub(super) struct SamplePage {
    pub number: usize,
    samples: Vec<LocatedSample>,
}

/// Samples, each known by its index among all that were added.
#[derive(Clone, Default)]
pub(super) struct SamplePages {
    pages: BTreeMap<usize, SamplePage>,
    added: usize,
}

impl SamplePage {
    /// Its samples, with their indexes.
    pub fn samples(&self) -> impl Iterator<Item = (usize, &LocatedSample)> {
        (self.number * PAGE_SAMPLES..).zip(&self.samples)
    }

    pub fn is_full(&self) -> bool {
        self.samples.len() == PAGE_SAMPLES
    }
}

impl SamplePages {
    /// The number of the page that the sample with this `index` is on.
    pub fn page_of(index: usize) -> usize {
        index / PAGE_SAMPLES
    }

    /// Adds a sample, and returns its index.
    pub fn add(&mut self, sample: LocatedSample) -> usize {
        let number = Self::page_of(self.added);
        let empty = || SamplePage { number, samples: Vec::new() };
        self.pages.entry(number).or_insert_with(empty).samples.push(sample);
        self.added += 1;
        self.added - 1
    }

    /// Takes pages out. Their samples can no longer be indexed.
    pub fn take_if(&mut self, is_wanted: impl Fn(&SamplePage) -> bool) -> Vec<SamplePage> {
        self.pages.extract_if(.., |_, page| is_wanted(page)).map(|(_, page)| page).collect()
    }
}

impl Index<usize> for SamplePages {
    type Output = LocatedSample;

    fn index(&self, index: usize) -> &LocatedSample {
        &self.pages[&Self::page_of(index)].samples[index % PAGE_SAMPLES]
    }
}

impl IndexMut<usize> for SamplePages {
    fn index_mut(&mut self, index: usize) -> &mut LocatedSample {
        let page = self.pages.get_mut(&Self::page_of(index)).expect("the page is still here");
        &mut page.samples[index % PAGE_SAMPLES]
    }
}
