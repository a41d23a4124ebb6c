//! An agent's to-do list, from the calls with which it keeps one.

use serde_json::Value;

/// Vendors keep an item's text under one of these.
const TEXT_FIELDS: [&str; 5] = ["content", "step", "description", "title", "subject"];
const CLOSED: [&str; 5] = ["completed", "done", "cancelled", "canceled", "deleted"];

/// The list, as the calls so far have left it.
#[derive(Clone, Debug, Default)]
pub struct Todos {
    /// Each item, and whether it is open.
    items: Vec<(String, bool)>,
}

impl Todos {
    /// Whether `tool` keeps a list.
    pub fn is_kept_by(tool: &str) -> bool {
        let tool = tool.to_ascii_lowercase();
        tool.contains("todo")
            || ["update_plan", "taskcreate", "taskupdate"].contains(&tool.as_str())
    }

    /// Takes in a call of `tool`.
    pub fn apply(&mut self, tool: &str, input: &Value) {
        match tool {
            // Claude Code numbers its tasks from 1, and changes one at a time.
            "TaskCreate" => {
                self.items.push((input["subject"].as_str().unwrap_or_default().into(), true))
            }
            "TaskUpdate" => {
                let number = input["taskId"].as_str().and_then(|id| id.parse::<usize>().ok());
                let item = number.and_then(|number| self.items.get_mut(number.checked_sub(1)?));
                if let Some((_, is_open)) = item.filter(|_| input["status"].is_string()) {
                    *is_open = is_open_item(input);
                }
            }
            _ if Self::is_kept_by(tool) => {
                let mut lists =
                    input.as_object().into_iter().flatten().filter_map(|(_, it)| it.as_array());
                if let Some(list) = lists.next() {
                    self.items = list.iter().filter_map(item).collect();
                }
            }
            _ => {}
        }
    }

    /// The items that are not done.
    pub fn open(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .filter(|(text, is_open)| *is_open && !text.is_empty())
            .map(|(text, _)| text.as_str())
    }
}

fn item(item: &Value) -> Option<(String, bool)> {
    let text =
        TEXT_FIELDS.iter().find_map(|field| item[*field].as_str().filter(|it| !it.is_empty()))?;
    Some((text.into(), is_open_item(item)))
}

fn is_open_item(item: &Value) -> bool {
    !CLOSED.contains(&item["status"].as_str().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn open_after(calls: &[(&str, Value)]) -> Vec<String> {
        let mut todos = Todos::default();
        calls.iter().for_each(|(tool, input)| todos.apply(tool, input));
        todos.open().map(Into::into).collect()
    }

    #[test]
    fn a_whole_list_replaces_the_one_before_in_each_vendors_form() {
        let first = ("TodoWrite", json!({"todos": [{"content": "old", "status": "pending"}]}));
        for (tool, list, text) in [
            ("TodoWrite", "todos", "content"),
            ("update_plan", "plan", "step"),
            ("write_todos", "todos", "description"),
        ] {
            let input = json!({list: [{text: "a", "status": "completed"}, {text: "b", "status": "in_progress"}]});
            assert_eq!(open_after(&[first.clone(), (tool, input), ("todoread", json!({}))]), ["b"]);
        }
    }

    #[test]
    fn tasks_are_closed_by_their_number() {
        let created = |subject| ("TaskCreate", json!({"subject": subject}));
        let done = |id| ("TaskUpdate", json!({"taskId": id, "status": "completed"}));
        let renamed = ("TaskUpdate", json!({"taskId": "1", "owner": "me"}));
        assert_eq!(
            open_after(&[created("a"), created("b"), done("1"), renamed, done("0"), done("9")]),
            ["b"]
        );
    }
}
