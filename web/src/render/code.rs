//! Highlighted code.

use std::sync::LazyLock;

use maud::{Markup, html};
use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
};

/// Past these, text is shown plain: highlighting is slow, and some grammars are worse than linear.
const MAX_BYTES: usize = 16 << 10;
const MAX_LINE_BYTES: usize = 1000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The few kinds of token that get a colour; of the scopes that apply, the innermost decides.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "constant"),
        ("keyword.operator", ""),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name", "name"),
        ("support.function", "name"),
        ("variable.function", "name"),
        ("markup.inserted", "string"),
        ("markup.deleted", "keyword"),
    ];
    classes
        .into_iter()
        .filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class)))
        .collect()
});

pub(crate) fn warm_up() {
    for language in ["bash", "js", "json", "py", "rs"] {
        code("a = f(\"b\") # 1\n", language);
    }
}

/// A block of code in `language`, which is a name or a file extension.
pub(crate) fn code(text: &str, language: &str) -> Markup {
    html! {
        pre.code { code {
            @for (class, token) in tokens(text, language) {
                @if class.is_empty() { (token) } @else { span class={ "t-" (class) } { (token) } }
            }
        } }
    }
}

fn tokens<'a>(text: &'a str, language: &str) -> Vec<(&'static str, &'a str)> {
    let language = match language {
        "ts" | "tsx" | "jsx" | "typescript" | "mjs" => "js",
        "shell" | "console" => "bash",
        "jsonc" | "jsonl" => "json",
        other => other,
    };
    let Some(grammar) = GRAMMARS.find_syntax_by_token(language).filter(|_| !language.is_empty())
    else {
        return vec![("", text)];
    };
    let (mut parser, mut stack) = (ParseState::new(grammar), ScopeStack::new());
    let (mut runs, mut done) = (Vec::<(&str, usize, usize)>::new(), 0);
    for line in text.split_inclusive('\n').take_while(|line| line.len() <= MAX_LINE_BYTES) {
        let Some(changes) =
            (done < MAX_BYTES).then(|| parser.parse_line(line, &GRAMMARS).ok()).flatten()
        else {
            break;
        };
        for (token, change) in ScopeRegionIterator::new(&changes, line) {
            // A grammar's mistake costs only colour.
            let _ = stack.apply(change);
            let class_of =
                |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
            let class =
                stack.as_slice().iter().rev().find_map(class_of).map_or("", |(_, class)| class);
            match runs.last_mut() {
                Some((last, _, end)) if *last == class || token.is_empty() => *end += token.len(),
                _ => runs.push((class, done, done + token.len())),
            }
            done += token.len();
        }
    }
    runs.into_iter()
        .map(|(class, start, end)| (class, &text[start..end]))
        .chain([("", &text[done..])])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_classed_and_none_is_lost() {
        let text = format!("def f():\n    return \"<é>\" # note\n{}\nlast", "x".repeat(2000));
        let tokens = tokens(&text, "python");
        assert_eq!(tokens.iter().map(|(_, token)| *token).collect::<String>(), text);
        assert!(tokens.contains(&("keyword", "return")) && tokens.contains(&("string", "\"<é>\"")));
        assert!(code(&text, "python").0.contains("&lt;é&gt;"));
    }
}
