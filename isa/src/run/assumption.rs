//! What a launch relied on that no document or measurement settles.

use crate::Site;

/// A choice that the simulator made where the chip's or the compiler's behaviour is unknown.
/// A card that chooses otherwise can give other results than a clean run.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Assumption {
    /// What was taken to be true, as one clause. It also tells assumptions apart.
    pub message: String,
    /// The lines that rely on it.
    pub sites: Vec<Site>,
}

impl Assumption {
    /// An assumption that `sites` rely on.
    pub fn new(message: impl Into<String>, sites: impl IntoIterator<Item = Site>) -> Assumption {
        Assumption { message: message.into(), sites: sites.into_iter().collect() }
    }

    /// Adds this assumption to a list that has each message once, with its sites sorted.
    pub fn add_to(self, list: &mut Vec<Assumption>) {
        let index = list.iter().position(|known| known.message == self.message);
        let index = index.unwrap_or_else(|| {
            list.push(Assumption::new(self.message, None));
            list.len() - 1
        });
        let known = &mut list[index].sites;
        for site in self.sites {
            if let Err(at) = known.binary_search(&site) {
                known.insert(at, site);
            }
        }
    }
}
