//! The first line of a `.prv` file.

use crate::model::{MAX_THREADS, ThreadId};

pub(super) struct Header {
    pub line: String,
    pub end_ns: u64,
    pub unit_ns: u64,
    pub applications: u64,
    /// It describes the nodes.
    pub has_resources: bool,
    /// Those of the first application, which are the ranks.
    pub tasks: Vec<Task>,
    pub other_tasks: Vec<Task>,
    /// Where each rank's threads begin among all threads of the first application, and then their total.
    starts: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Task {
    /// 0 for one whose file `mpi2prv` was not given.
    pub threads: usize,
    /// From 1, or 0 if it is not known.
    pub node: usize,
}

impl Header {
    pub fn parse(line: &[u8]) -> Result<Self, String> {
        let line = String::from_utf8_lossy(line);
        let Some(rest) = line.trim().strip_prefix("#Paraver") else {
            return Err("not a Paraver trace: it does not start with '#Paraver'".to_owned());
        };
        if rest.contains('\r') {
            return Err("its lines end in bare carriage returns; convert them to line feeds".to_owned());
        }
        let (_date, rest) = rest.split_once("):").ok_or_else(|| malformed("the date"))?;
        let mut fields = rest.splitn(4, ':').map(str::trim);
        let end = fields.next().unwrap_or_default();
        let has_resources = fields.next().is_some_and(|resources| resources != "0");
        let applications = fields.next().unwrap_or_default();
        let tasks = fields.next().unwrap_or_default();

        let (end, unit) = end.split_once('_').unwrap_or((end, ""));
        let unit_ns = match unit {
            "ns" => 1,
            "ms" => 1_000_000,
            _ => 1_000,
        };
        let end_ns = end.parse::<u64>().ok().and_then(|end| end.checked_mul(unit_ns));
        let end_ns = end_ns.filter(|&end| end <= super::MAX_NS).ok_or_else(|| malformed("the end time"))?;
        let applications = applications.parse().ok().filter(|&count| count > 0);
        let applications = applications.ok_or_else(|| malformed("the number of applications"))?;
        let (first, others) = tasks.split_once(')').ok_or_else(|| malformed("the list of tasks"))?;
        let tasks = first_tasks(first)?;
        let starts = thread_starts(&tasks)?;
        let line = line.trim().to_owned();
        Ok(Self { line, end_ns, unit_ns, applications, has_resources, tasks, other_tasks: other_tasks(others), starts })
    }

    pub fn ranks(&self) -> usize {
        self.tasks.len()
    }

    pub fn thread_count(&self) -> usize {
        self.starts[self.ranks()] as usize
    }

    pub fn threads(&self) -> Vec<ThreadId> {
        let ranks = self.starts.windows(2).zip(0..);
        ranks
            .flat_map(|(span, rank)| (0..(span[1] - span[0]) as i32).map(move |thread| ThreadId { rank, thread }))
            .collect()
    }

    /// The place in [`Self::threads`] of a record's task and thread, which count from 1.
    #[inline]
    pub fn index(&self, task: u64, thread: u64) -> Option<usize> {
        let end = *self.starts.get(task as usize)?;
        let start = *self.starts.get((task as usize).wrapping_sub(1))?;
        (thread.wrapping_sub(1) < u64::from(end - start)).then(|| start as usize + thread as usize - 1)
    }
}

/// Reads `nTasks(threads:node,…`. nsys2prv puts a colon before the bracket.
fn first_tasks(text: &str) -> Result<Vec<Task>, String> {
    let (declared, list) = text.split_once('(').ok_or_else(|| malformed("the list of tasks"))?;
    let tasks: Vec<Task> =
        list.split(',').map(task).collect::<Option<_>>().ok_or_else(|| malformed("a task's threads"))?;
    if declared.trim().trim_end_matches(':').parse() != Ok(tasks.len()) {
        return Err(format!("the header is malformed: its task count is not the {} that it lists", tasks.len()));
    }
    Ok(tasks)
}

/// Those in all further brackets. Their records are not read, so what makes no sense is passed over.
fn other_tasks(text: &str) -> Vec<Task> {
    let lists = text.split(')').filter_map(|application| Some(application.split_once('(')?.1));
    let tasks: Vec<Task> = lists.flat_map(|list| list.split(',')).filter_map(task).collect();
    if thread_starts(&tasks).is_ok() { tasks } else { Vec::new() }
}

fn task(text: &str) -> Option<Task> {
    let (threads, node) = text.split_once(':').unwrap_or((text, ""));
    Some(Task { threads: threads.trim().parse().ok()?, node: node.trim().parse().unwrap_or(0) })
}

fn thread_starts(tasks: &[Task]) -> Result<Vec<u32>, String> {
    let mut starts = vec![0];
    let mut total = 0usize;
    for task in tasks {
        total = total.saturating_add(task.threads);
        if total.max(starts.len()) > MAX_THREADS {
            return Err(format!("the header declares more than the limit of {MAX_THREADS} threads"));
        }
        starts.push(total as u32);
    }
    if total == 0 {
        return Err("the header declares no thread".to_owned());
    }
    Ok(starts)
}

fn malformed(part: &str) -> String {
    format!("the header is malformed: cannot read {part}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_units_threads_and_only_the_first_application() {
        let header = Header::parse(b"#Paraver (26/01/04 at 16:35):260:2(12,12):2:2(3:1,1:2),1(1:1),14\r").unwrap();
        assert_eq!(
            (header.end_ns, header.unit_ns, header.applications, &header.starts),
            (260_000, 1000, 2, &vec![0, 3, 4])
        );
        assert_eq!(
            [(1, 3), (2, 1), (2, 2), (0, 1), (3, 1)].map(|(t, h)| header.index(t, h)),
            [Some(2), Some(3), None, None, None]
        );
    }
}
