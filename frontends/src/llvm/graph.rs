//! The shape of a function's control flow: an order of its blocks, their dominators and their loops.

use super::Function;

/// What is known of each block, by its number. Blocks that nothing reaches have no rank.
#[derive(Debug)]
pub struct Graph {
    /// Its position in reverse postorder, in which only the edge back to a loop's header descends.
    pub rank: Vec<usize>,
    /// The blocks that it immediately dominates.
    pub children: Vec<Vec<usize>>,
    /// How many blocks lead to it, other than from inside its own loop.
    pub entries: Vec<usize>,
    /// The header of the innermost loop that it lies in. A header lies in its own loop.
    header: Vec<Option<usize>>,
    /// For a header, the header of the loop around its loop.
    outer: Vec<Option<usize>>,
}

impl Graph {
    /// `None` if a loop can be entered at two blocks. Dominators are found as Cooper, Harvey and
    /// Kennedy do; one pass suffices where every loop has one entry.
    pub fn new(function: &Function) -> Option<Graph> {
        let count = function.blocks.len();
        let successors: Vec<_> = function.blocks.iter().map(|block| block.successors()).collect();
        let order = reverse_postorder(&successors);
        let mut rank = vec![usize::MAX; count];
        order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
        let mut predecessors = vec![Vec::new(); count];
        for &block in &order {
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }

        let mut parent = vec![0; count];
        let (mut children, mut entries) = (vec![Vec::new(); count], vec![0; count]);
        let common = |parent: &[usize], mut a: usize, mut b: usize| {
            while a != b {
                if rank[a] > rank[b] { a = parent[a] } else { b = parent[b] }
            }
            a
        };
        for &block in &order[1..] {
            let forward = predecessors[block].iter().copied().filter(|&it| rank[it] < rank[block]);
            entries[block] = forward.clone().count();
            parent[block] = forward.reduce(|a, b| common(&parent, a, b))?;
            children[parent[block]].push(block);
        }

        let (mut header, mut outer) = (vec![None; count], vec![None; count]);
        for &head in order.iter().rev() {
            let latches = predecessors[head].iter().copied().filter(|&it| rank[it] >= rank[head]);
            let mut pending: Vec<usize> = latches.collect();
            if pending.iter().any(|&latch| common(&parent, latch, head) != head) {
                return None;
            }
            header[head] = (!pending.is_empty()).then_some(head);
            while let Some(block) = pending.pop() {
                let outermost = std::iter::successors(header[block], |&it| outer[it]).last();
                match outermost {
                    Some(found) if found == head => continue,
                    Some(inner) => outer[inner] = Some(head),
                    None => header[block] = Some(head),
                }
                pending.extend(&predecessors[outermost.unwrap_or(block)]);
            }
        }
        Some(Graph { rank, children, entries, header, outer })
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.header[block] == Some(block)
    }

    /// Whether a block lies in the loop of a header, at any depth.
    pub fn is_inside(&self, block: usize, header: usize) -> bool {
        std::iter::successors(self.header[block], |&it| self.outer[it]).any(|it| it == header)
    }

    /// The header of the loop among whose statements a block stands. For a header that is the loop
    /// around its own.
    pub fn level(&self, block: usize) -> Option<usize> {
        if self.is_header(block) { self.outer[block] } else { self.header[block] }
    }
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(0, successors[0].iter().rev())];
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
