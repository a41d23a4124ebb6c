//! The wildcards of rules, and those of a shell.

const MAX_ALTERNATIVES: usize = 256;

/// Whether `text` matches `pattern`, in which `*` stands for anything.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}

/// Whether `path` matches `pattern`. A relative pattern matches in any folder.
pub fn fits_path(pattern: &str, path: &str) -> bool {
    fits(pattern, path)
        || !crate::paths::is_absolute(pattern) && fits(&format!("*/{pattern}"), path)
}

/// Whether a shell would take `word` for a glob.
pub fn is_glob(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

/// Whether a shell could expand `glob` to the file `name`. A class counts as any one character.
pub fn could_expand_to(glob: &str, name: &str) -> bool {
    if name.starts_with('.') && !glob.starts_with('.') {
        return false;
    }
    let name = Vec::from_iter(name.chars());
    // Element n says whether the glob so far matches the first n characters.
    let mut matched = Vec::from_iter((0..=name.len()).map(|length| length == 0));
    let mut rest = glob.chars();
    while let Some(wanted) = rest.next().filter(|_| matched.contains(&true)) {
        if wanted == '*' {
            let first = matched.iter().position(|it| *it).unwrap_or_default();
            matched[first..].fill(true);
            continue;
        }
        let is_class = wanted == '[' && rest.as_str().contains(']');
        if is_class {
            rest.find(|c| *c == ']');
        }
        for (index, found) in name.iter().enumerate().rev() {
            matched[index + 1] = matched[index] && (is_class || wanted == '?' || wanted == *found);
        }
        matched[0] = false;
    }
    matched[name.len()]
}

/// Expands braces such as `a{b,c}` as a shell would. Returns `None` if there are too many words.
pub fn expand_braces(word: &str) -> Option<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![word.to_owned()]);
    while let Some(word) = pending.pop() {
        let innermost = word.match_indices('{').rev().find_map(|(open, _)| {
            let (list, end) = word[open + 1..].split_once('}')?;
            list.contains(',').then_some((&word[..open], list, end))
        });
        match innermost {
            Some((start, list, end)) => {
                pending.extend(list.split(',').map(|choice| format!("{start}{choice}{end}")));
            }
            None => done.push(word),
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}
