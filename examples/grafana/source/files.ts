// The shipped files that are written from this folder. After a change, run `npm run dashboard`.
import { Document, type YAMLMap } from "yaml";
import { ALERTS_PREFACE, alerts } from "./alerts.ts";
import { dashboard } from "./dashboard.ts";
import { RULES_PREFACE, type RuleGroup, rules } from "./rules.ts";

const asComment = (text: string) => text.replace(/^/gm, " ");

function ruleFile(preface: string, groups: RuleGroup[]): string {
  const document = new Document({ groups });
  document.commentBefore = asComment(preface);
  for (const [groupIndex, group] of groups.entries()) {
    for (const [index, { comment }] of group.rules.entries()) {
      const rule = document.getIn(["groups", groupIndex, "rules", index]) as YAMLMap;
      rule.delete("comment");
      rule.commentBefore = comment && asComment(comment);
      rule.spaceBefore = index > 0;
    }
  }
  return document.toString({ lineWidth: 0, blockQuote: "literal" });
}

export const FILES = {
  "rules.yaml": ruleFile(RULES_PREFACE, rules),
  "alerts.yaml": ruleFile(ALERTS_PREFACE, alerts),
  "dashboard.json": JSON.stringify(dashboard, null, 2),
};
