//! Writes a new trace's first line, and those of its communicators.

use std::collections::HashMap;

use crate::model::numbered::Numbered;
use crate::model::{Definitions, Thread};

/// Paraver counts communicators from 1, and OTF2 from 0.
pub(super) fn communicator_id(definitions: &Definitions, id: i64) -> i64 {
    id.saturating_add(i64::from(definitions.communicators.contains_key(&0)))
}

/// The lines, and the names of the nodes that they number.
pub(super) fn text(definitions: &Definitions) -> (String, Vec<&str>) {
    let mut nodes = Numbered::<&str>::default();
    let mut tasks = Vec::new();
    let ranks: Vec<&[Thread]> = definitions.threads.chunk_by(|a, b| a.id.rank == b.id.rank).collect();
    let knows_nodes = ranks.iter().all(|threads| threads[0].node.is_some());
    for threads in ranks {
        let node = threads[0].node.as_deref().filter(|_| knows_nodes).map_or(0, |name| nodes.id(name));
        tasks.push(format!("{}:{}", threads.len(), node + 1));
    }
    // No record names its CPU, so one on each node will do.
    let resources = match nodes.things.len() {
        0 => "0".to_owned(),
        count => format!("{count}({})", vec!["1"; count].join(",")),
    };
    let communicators = communicator_lines(definitions);
    let text = format!(
        "#Paraver (01/01/1970 at 00:00):{}_ns:{resources}:1:{}({}),{}\n{}",
        definitions.duration_ns,
        tasks.len(),
        tasks.join(","),
        communicators.len(),
        communicators.concat()
    );
    (text, nodes.things)
}

fn communicator_lines(definitions: &Definitions) -> Vec<String> {
    let mut lines = Vec::new();
    let mut ids = HashMap::<&[i32], i64>::new();
    for (id, members) in &definitions.communicators {
        if !members.is_empty() && !definitions.first_sides.contains_key(id) {
            let id = communicator_id(definitions, *id);
            ids.entry(members).or_insert(id);
            lines.push(communicator_line(id, members));
        }
    }
    let mut last_id = definitions.communicators.keys().last().map_or(0, |&id| communicator_id(definitions, id));
    let mut inter_lines = Vec::new();
    for (id, &first_side) in &definitions.first_sides {
        let members = definitions.communicators.get(id).and_then(|members| members.split_at_checked(first_side));
        let Some((first @ [_, ..], second @ [_, ..])) = members else { continue };
        // Each side is a communicator, and its leader.
        let [first, second] = [first, second].map(|side| {
            let side_id = *ids.entry(side).or_insert_with(|| {
                last_id = last_id.saturating_add(1);
                lines.push(communicator_line(last_id, side));
                last_id
            });
            format!("{side_id}:{}", side[0] + 1)
        });
        inter_lines.push(format!("i:1:{}:{first}:{second}\n", communicator_id(definitions, *id)));
    }
    [lines, inter_lines].concat()
}

fn communicator_line(id: i64, members: &[i32]) -> String {
    let tasks: String = members.iter().map(|rank| format!(":{}", rank + 1)).collect();
    format!("c:1:{id}:{}{tasks}\n", members.len())
}
