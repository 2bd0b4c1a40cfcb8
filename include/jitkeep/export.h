#pragma once

#define JITKEEP_API __attribute__((visibility("default")))
