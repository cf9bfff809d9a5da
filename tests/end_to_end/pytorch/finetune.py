"""Fine-tunes distilgpt2 with the Hugging Face Trainer."""

import transformers
from common import print_digest


def main():
    transformers.set_seed(0)
    name = "distilbert/distilgpt2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(__doc__ * 9)["input_ids"]
    rows = [tokens[start : start + 16] for start in range(16)]
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    options = transformers.TrainingArguments(
        "out",
        max_steps=4,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    examples = [{"input_ids": row, "labels": row} for row in rows]
    transformers.Trainer(model, options, train_dataset=examples).train()
    print_digest(model)


if __name__ == "__main__":
    main()
