//! Buttons.

use crate::shape::shape;
use crate::{MicroTime, UIButton, names};

shape! {
    /// A button on the dashboard.
    UIButtonSpec {
        location: UIComponentLocation,
        text: String,
        icon_name?: String,
        #[serde(rename = "iconSVG")]
        icon_svg?: String,
        disabled?: bool,
        requires_confirmation?: bool,
        inputs?: Vec<UIInputSpec>,
    }

    /// Where a button is shown.
    UIComponentLocation {
        #[serde(rename = "componentID")]
        component_id: String,
        /// `Resource` or `Global`.
        component_type: String,
    }

    /// One input of a button, of one of four types.
    UIInputSpec {
        name: String,
        label: String,
        text?: Option<UITextInputSpec>,
        bool?: Option<UIBoolInputSpec>,
        hidden?: Option<UIInputText>,
        choice?: Option<UIChoiceInputSpec>,
    }

    /// A text field.
    UITextInputSpec { default_value?: String, placeholder?: String }

    /// A checkbox, and the text that stands for each of its values.
    UIBoolInputSpec { default_value?: bool, true_string?: Option<String>, false_string?: Option<String> }

    /// A list to pick from.
    UIChoiceInputSpec { choices: Vec<String> }

    /// The last click.
    UIButtonStatus { last_clicked_at: Option<MicroTime>, inputs?: Vec<UIInputStatus> }

    /// The value that an input had at the last click.
    UIInputStatus {
        name: String,
        text?: Option<UIInputText>,
        bool?: Option<UIInputBool>,
        hidden?: Option<UIInputText>,
        choice?: Option<UIInputText>,
    }

    /// An input's text.
    UIInputText { value: String }

    /// Whether a checkbox is ticked.
    UIInputBool { value: bool }

    /// A button that flips an entry of a ConfigMap.
    ToggleButtonSpec {
        location: UIComponentLocation,
        on: ToggleButtonStateSpec,
        off: ToggleButtonStateSpec,
        default_on: bool,
        state_source: StateSource,
    }

    /// How a toggle looks in one of its states.
    ToggleButtonStateSpec {
        text: String,
        icon_name?: String,
        #[serde(rename = "iconSVG")]
        icon_svg?: String,
        requires_confirmation?: bool,
    }

    /// Where a toggle keeps its state.
    StateSource { config_map?: Option<ConfigMapStateSource> }

    /// An entry of a ConfigMap, and its two values.
    ConfigMapStateSource { name: String, key: String, on_value?: String, off_value?: String }

    /// What is wrong with a toggle.
    ToggleButtonStatus { error: String }
}

impl UIComponentLocation {
    /// Beside a resource.
    pub fn of_resource(resource: &str) -> Self {
        Self { component_id: resource.to_owned(), component_type: "Resource".to_owned() }
    }
}

impl UIButton {
    /// The button that cancels a resource's update.
    pub fn stop_build(resource: &str) -> Self {
        let location = UIComponentLocation::of_resource(resource);
        let spec =
            UIButtonSpec { location, text: "Stop Build".into(), icon_name: "cancel".into(), ..Default::default() };
        Self::new(names::stop_button(resource), spec).annotated(names::annotation::BUTTON_TYPE, "StopBuild")
    }
}
